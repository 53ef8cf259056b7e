//! All three types through async-graphql.

use async_graphql::{
    EmptyMutation, EmptySubscription, InputObject, Object, Request, Schema, SimpleObject, Variables,
};
use id_types::{HiddenId, Id, Numbers, PublicId};
use serde_json::{Value, json};

use crate::{ORDER_1, Order, block_on, in_each_deploy};

#[derive(SimpleObject, InputObject)]
#[graphql(input_name = "RowInput")]
struct Row {
    plain: Id<Order>,
    hidden: HiddenId<Order>,
    public: Option<PublicId<Order>>,
    others: Vec<HiddenId<Order>>,
}

struct Query;

#[Object]
impl Query {
    async fn echo(&self, row: Row) -> Row {
        row
    }

    async fn number(&self, id: HiddenId<Order>) -> i64 {
        id.get()
    }
}

fn ask(query: &str, variables: Value) -> Result<Value, String> {
    let schema = Schema::new(Query, EmptyMutation, EmptySubscription);
    let request = Request::new(query).variables(Variables::from_json(variables));
    let reply = block_on(schema.execute(request)).into_result();
    (reply.map(|reply| json!(reply.data))).map_err(|errors| errors[0].message.clone())
}

#[test]
fn each_is_an_id() {
    in_each_deploy(|numbers| {
        let echo = "query($row: RowInput!) { echo(row: $row) { plain hidden public others } }";
        let row =
            json!({ "plain": i64::MAX, "hidden": ORDER_1, "public": ORDER_1, "others": [ORDER_1] });
        let hidden = if numbers == Numbers::Write {
            "1"
        } else {
            ORDER_1
        };
        let echoed = json!({ "plain": i64::MAX.to_string(), "hidden": hidden, "public": ORDER_1, "others": [hidden] });
        assert_eq!(
            ask(echo, json!({ "row": row })),
            Ok(json!({ "echo": echoed }))
        );

        let number = |id: Value| ask("query($id: ID!) { number(id: $id) }", json!({ "id": id }));
        assert_eq!(number(json!(ORDER_1)), Ok(json!({ "number": 1 })));
        for plain in [json!(1), json!("1")] {
            match number(plain) {
                Ok(reply) => assert!(numbers != Numbers::Refuse && reply["number"] == 1),
                Err(error) => assert!(
                    numbers == Numbers::Refuse && error.contains("plain number"),
                    "{error}"
                ),
            }
        }
        let error = number(json!("cus_kmkzyb6j0g752")).unwrap_err();
        assert!(error.contains("its prefix is cus, not ord"), "{error}");
    });
}
