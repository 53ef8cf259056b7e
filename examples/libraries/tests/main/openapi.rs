//! Whole documents of both versions of utoipa, by a real validator.

use integration_tests::openapi_errors;
use serde_json::{Value, json};

use crate::in_each_deploy;

#[rustfmt::skip]
macro_rules! with_utoipa {
    ($module:ident, $utoipa:ident) => {
        #[expect(dead_code, reason = "only the documents are used")]
        mod $module {
            use axum::Json;
            use axum::extract::Path;
            use id_types::{HiddenId, Id};
            use $utoipa as utoipa;

            use crate::{Customer, Order};

            type OrderId = HiddenId<Order>;

            #[utoipa::path(get, path = "/orders/{id}/related",
                params(("id" = inline(OrderId), Path)),
                responses((status = OK, description = "Their IDs", body = Vec<OrderId>)))]
            async fn related(Path(id): Path<OrderId>) -> Json<Vec<OrderId>> { Json(vec![id]) }

            type PlainId = Id<Order>;

            #[derive(utoipa::IntoParams)]
            #[into_params(parameter_in = Query)]
            struct Filter {
                #[param(inline)]
                customer: Option<HiddenId<Customer>>,
            }

            #[utoipa::path(post, path = "/search", params(Filter), request_body = Vec<PlainId>,
                responses((status = OK, description = "Their IDs", body = Vec<PlainId>)))]
            async fn search() {}

            #[utoipa::path(get, path = "/a/{id}", responses((status = OK, description = "Found")))]
            async fn unlisted(Path(_id): Path<OrderId>) {}

            #[utoipa::path(get, path = "/b/{id}", params(("id" = OrderId, Path)), responses((status = OK, description = "Found")))]
            async fn not_inline() {}

            #[derive(utoipa::OpenApi)]
            #[openapi(paths(related, search))]
            struct Api;

            #[derive(utoipa::OpenApi)]
            #[openapi(paths(unlisted))]
            struct Unlisted;

            #[derive(utoipa::OpenApi)]
            #[openapi(paths(not_inline))]
            struct NotInline;

            pub fn documents() -> [String; 3] {
                use utoipa::OpenApi;
                [Api::openapi(), Unlisted::openapi(), NotInline::openapi()].map(|document| document.to_json().unwrap())
            }
        }
    };
}
with_utoipa!(in_utoipa_5, utoipa_5);
with_utoipa!(in_utoipa_6, utoipa_6);

#[test]
fn a_document_that_follows_the_manual_is_valid_and_has_its_ids() {
    in_each_deploy(|_| {
        for [document, ..] in [in_utoipa_5::documents(), in_utoipa_6::documents()] {
            assert_eq!(openapi_errors(&document), "");
            let api: Value = serde_json::from_str(&document).unwrap();
            let related = &api["paths"]["/orders/{id}/related"]["get"];
            let search = &api["paths"]["/search"]["post"];
            let items_of = |body: &Value| {
                let items = &body["content"]["application/json"]["schema"]["items"];
                json!(api.pointer(&items["$ref"].as_str().unwrap()[1..]))
            };
            for (schema, pattern) in [
                (&related["parameters"][0]["schema"], "^ord_"),
                (&search["parameters"][0]["schema"], "^cus_"),
                (&items_of(&related["responses"]["200"]), "^ord_"),
                (&items_of(&search["responses"]["200"]), "^-?[0-9]"),
                (&items_of(&search["requestBody"]), "^-?[0-9]"),
            ] {
                assert!(schema.to_string().contains(pattern), "{schema} in {api}");
            }
        }
    });
}

/// These are what the manual's rules prevent. They show that the validator can tell.
#[test]
fn the_validator_finds_a_dropped_parameter_and_a_reference_to_nothing() {
    let [_, unlisted, not_inline] = in_utoipa_6::documents();
    for (document, cause) in [(unlisted, "{id}"), (not_inline, "ord_id")] {
        let errors = openapi_errors(&document);
        assert!(errors.contains(cause), "{errors}");
    }
}
