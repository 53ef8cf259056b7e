//! Each library's schema against what serde writes, by a real validator.

use id_types::{HiddenId, Id, Key, Numbers, PublicId};
use integration_tests::compile_typescript;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{Customer, Order, SECRET, in_each_deploy};

// A derive sees only the alias, so two of them must not end up under one name.
type OrderKey = HiddenId<Order>;
type CustomerKey = HiddenId<Customer>;

macro_rules! row {
    ($derive:path) => {
        #[derive(Serialize, $derive)]
        pub struct Row {
            plain: Id<Order>,
            hidden: HiddenId<Order>,
            public: PublicId<Order>,
            absent: Option<HiddenId<Order>>,
            customers: Vec<HiddenId<Customer>>,
            order_alias: OrderKey,
            customer_alias: CustomerKey,
        }

        pub fn written(number: i64) -> Value {
            let key = Key::new(SECRET.as_bytes()).unwrap();
            json!(Row {
                plain: number.into(),
                hidden: number.into(),
                public: key.hide(number.into()),
                absent: None,
                customers: vec![number.into()],
                order_alias: number.into(),
                customer_alias: number.into(),
            })
        }
    };
}

macro_rules! with_utoipa {
    ($module:ident, $utoipa:ident) => {
        mod $module {
            use $utoipa as utoipa;

            use super::*;

            row!(utoipa::ToSchema);

            #[derive(utoipa::OpenApi)]
            #[openapi(components(schemas(Row)))]
            struct Api;

            pub fn schema() -> Value {
                let components = <Api as utoipa::OpenApi>::openapi().components;
                json!({ "$ref": "#/components/schemas/Row", "components": components })
            }
        }
    };
}
with_utoipa!(in_utoipa_5, utoipa_5);
with_utoipa!(in_utoipa_6, utoipa_6);

mod in_schemars {
    use super::*;

    row!(schemars::JsonSchema);
}

mod in_ts_rs {
    use super::*;

    row!(ts_rs::TS);
}

fn check(schema: Value, written: fn(i64) -> Value, numbers: Numbers) {
    let mut compiler = boon::Compiler::new();
    compiler.add_resource("urn:row", schema.clone()).unwrap();
    let mut schemas = boon::Schemas::new();
    let index = compiler.compile("urn:row", &mut schemas).unwrap();
    let accepts = |row: &Value| schemas.validate(row, index).is_ok();

    for number in (-200..200).chain([i64::MIN, i64::MAX]) {
        assert!(accepts(&written(number)), "{} {schema}", written(number));
    }
    for (field, value, is_valid) in [
        ("hidden", json!(1), numbers != Numbers::Refuse),
        ("absent", json!("ord_ecj6thj3tt3ea"), true),
        ("hidden", json!("cus_kmkzyb6j0g752"), false),
        ("hidden", json!("ord_ecj6thj3tt3eb"), false),
        ("public", json!(1), false),
        ("plain", json!("ord_ecj6thj3tt3ea"), false),
        ("order_alias", json!("cus_kmkzyb6j0g752"), false),
    ] {
        let mut row = written(1);
        row[field] = value;
        assert_eq!(accepts(&row), is_valid, "{row} {schema}");
    }
}

#[test]
fn each_accepts_what_serde_writes() {
    in_each_deploy(|numbers| {
        check(in_utoipa_5::schema(), in_utoipa_5::written, numbers);
        check(in_utoipa_6::schema(), in_utoipa_6::written, numbers);
        let schema = schemars::schema_for!(in_schemars::Row);
        check(schema.into(), in_schemars::written, numbers);
    });
}

#[test]
fn ts_rs_declares_what_serde_writes() {
    in_each_deploy(|numbers| {
        let declaration =
            <in_ts_rs::Row as ts_rs::TS>::export_to_string(&ts_rs::Config::new()).unwrap();
        assert_eq!(
            declaration.contains("number"),
            numbers != Numbers::Refuse,
            "{declaration}"
        );
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("row.ts");
        let row = in_ts_rs::written(1);
        let program = format!(
            "{declaration} const row: Row = {row};
             // @ts-expect-error
             row.plain = 1;"
        );
        std::fs::write(&file, program).unwrap();
        compile_typescript(&file);
    });
}
