//! IDs in the formats that differ from JSON: XML, a URL's path, and a binary one.

use id_types::{HiddenId, Id, Numbers};
use poem::web::Path;
use poem::{Endpoint, Request, Route, get, handler};
use serde::{Deserialize, Serialize};

use crate::{ORDER_1, Order, assert_fails, block_on, in_each_deploy};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Row<K> {
    #[serde(rename = "@parent")]
    parent: Option<K>,
    id: K,
    #[serde(default = "Vec::new")]
    others: Vec<K>,
}

fn row<K: From<i64>>() -> Row<K> {
    Row {
        parent: Some(1.into()),
        id: 42.into(),
        others: vec![2.into(), 3.into()],
    }
}

fn id_in_xml<K: for<'de> Deserialize<'de> + Into<i64>>(
    element: &str,
) -> Result<i64, quick_xml::DeError> {
    quick_xml::de::from_str(&format!("<row>{element}</row>")).map(|row: Row<K>| row.id.into())
}

#[test]
fn quick_xml_reads_elements_and_attributes() {
    in_each_deploy(|numbers| {
        let xml = quick_xml::se::to_string(&row::<Id<Order>>()).unwrap();
        assert_eq!(xml, quick_xml::se::to_string(&row::<i64>()).unwrap());
        assert_eq!(quick_xml::de::from_str(&xml).ok(), Some(row::<Id<Order>>()));
        let xml = quick_xml::se::to_string(&row::<HiddenId<Order>>()).unwrap();
        assert_eq!(
            quick_xml::de::from_str(&xml).ok(),
            Some(row::<HiddenId<Order>>())
        );

        for element in [
            "<id>42</id>",
            "<id kind='order'>\n 42\n</id>",
            "<id><![CDATA[42]]></id>",
        ] {
            assert_eq!(id_in_xml::<Id<Order>>(element).unwrap(), 42);
            match numbers {
                Numbers::Refuse => {
                    assert_fails(id_in_xml::<HiddenId<Order>>(element), "plain number")
                }
                _ => assert_eq!(id_in_xml::<HiddenId<Order>>(element).unwrap(), 42),
            }
        }
        assert_eq!(
            id_in_xml::<HiddenId<Order>>(&format!("<id>{ORDER_1}</id>")).unwrap(),
            1
        );
        assert_fails(id_in_xml::<Id<Order>>("<id/>"), "empty string");
        assert_fails(
            id_in_xml::<Id<Order>>("<id>4<b/>2</id>"),
            "invalid type: map",
        );
        assert_fails(
            serde_json::from_str::<Id<Order>>(r#"{"id": 42}"#),
            "invalid type: map",
        );
    });
}

#[handler]
fn extracted(Path(id): Path<HiddenId<Order>>) -> String {
    id.get().to_string()
}

#[handler]
fn parsed(Path((plain, hidden)): Path<(String, String)>) -> poem::Result<String> {
    let plain: Id<Order> = plain.parse().map_err(poem::error::BadRequest)?;
    let hidden: HiddenId<Order> = hidden.parse().map_err(poem::error::BadRequest)?;
    Ok(format!("{plain} {}", hidden.get()))
}

#[test]
fn poem_takes_a_path_as_the_manual_says() {
    in_each_deploy(|numbers| {
        let routes = (Route::new().at("/extracted/:id", get(extracted)))
            .at("/parsed/:plain/:hidden", get(parsed));
        let body = |path: &str| {
            block_on(async {
                let reply = routes
                    .get_response(Request::builder().uri_str(path).finish())
                    .await;
                reply.into_body().into_string().await.unwrap()
            })
        };
        assert_eq!(body(&format!("/parsed/42/{ORDER_1}")), "42 1");
        if numbers == Numbers::Refuse {
            assert_eq!(body(&format!("/extracted/{ORDER_1}")), "1");
        } else {
            assert_eq!(body("/parsed/42/1"), "42 1");
        }
    });
}

#[test]
fn bincode_data_that_was_written_as_i64_is_read_as_the_manual_says() {
    in_each_deploy(|_| {
        let stored = bincode::serialize(&row::<i64>()).unwrap();
        assert!(bincode::deserialize::<Row<HiddenId<Order>>>(&stored).is_err());
        let kept: Row<i64> = bincode::deserialize(&stored).unwrap();
        assert_eq!(HiddenId::from(kept.id), row::<HiddenId<Order>>().id);

        let stored = bincode::serialize(&HiddenId::<Order>::new(1)).unwrap();
        assert_eq!(stored, bincode::serialize(ORDER_1).unwrap());
        assert_eq!(
            bincode::deserialize(&stored).ok(),
            Some(HiddenId::<Order>::new(1))
        );
    });
}
