//! Orders, and their rows.

use id_types::HiddenId;
use sqlx::{PgConnection, PgPool};

use crate::ids::{Ids, Line, Order};

/// The row, the JSON and the OpenAPI schema.
#[derive(Debug, sqlx::FromRow, serde::Serialize, utoipa::ToSchema)]
pub struct OrderRow {
    id: HiddenId<Order>,
    number: Option<String>,
    line_ids: Vec<HiddenId<Line>>,
    items: Vec<String>,
}

/// Gives each list of items its keys and its order number.
pub async fn prepare(
    ids: &Ids,
    tenant: &str,
    year: &str,
    baskets: Vec<Vec<String>>,
) -> id_core::Result<Vec<OrderRow>> {
    let order_ids = ids.draw(baskets.len()).await?;
    let line_count = baskets.iter().map(Vec::len).sum();
    let mut line_ids = ids.draw(line_count).await?.into_iter();
    let counter = ids.numbers.get((year, tenant)).await?;
    let numbers = counter.next_range(baskets.len()).await?;

    let parts = order_ids.into_iter().zip(numbers).zip(baskets);
    let orders = parts.map(|((id, number), items)| OrderRow {
        id,
        number: Some(format!("ORD-{year}-{number:06}")),
        line_ids: line_ids.by_ref().take(items.len()).collect(),
        items,
    });
    Ok(orders.collect())
}

/// The keys are known, so the lines can go in the same statement as their orders.
pub async fn insert(
    connection: &mut PgConnection,
    tenant: &str,
    orders: &[OrderRow],
) -> sqlx::Result<()> {
    let parent_of_each_line = |order: &OrderRow| vec![order.id; order.items.len()];
    sqlx::query(
        "WITH _ AS (INSERT INTO orders (tenant, id, number) SELECT $1, * FROM UNNEST($2, $3))
         INSERT INTO lines (id, order_id, item) SELECT * FROM UNNEST($4, $5, $6)",
    )
    .bind(tenant)
    .bind(Vec::from_iter(orders.iter().map(|order| order.id)))
    .bind(Vec::from_iter(orders.iter().map(|order| &order.number)))
    .bind(Vec::from_iter(
        orders.iter().flat_map(|order| &order.line_ids),
    ))
    .bind(Vec::from_iter(orders.iter().flat_map(parent_of_each_line)))
    .bind(Vec::from_iter(orders.iter().flat_map(|order| &order.items)))
    .execute(connection)
    .await?;
    Ok(())
}

/// A public ID is no permission, so the tenant is checked too.
pub async fn find(
    pool: &PgPool,
    tenant: &str,
    id: HiddenId<Order>,
) -> sqlx::Result<Option<OrderRow>> {
    let select = sqlx::query_as(
        "SELECT id, number,
             ARRAY(SELECT id FROM lines WHERE order_id = orders.id ORDER BY id) AS line_ids,
             ARRAY(SELECT item FROM lines WHERE order_id = orders.id ORDER BY id) AS items
         FROM orders WHERE id = $1 AND tenant = $2",
    );
    select.bind(id).bind(tenant).fetch_optional(pool).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn each_tenant_counts_its_own_orders_and_each_line_has_a_key() -> id_core::Result<()> {
        let ids = Ids::open(id_core::MemoryStore::new()).await?;
        let basket = || vec!["tea".to_owned(), "milk".to_owned()];
        let acme = prepare(&ids, "acme", "2026", vec![basket(), basket()]).await?;
        let zeta = prepare(&ids, "zeta", "2026", vec![vec![]]).await?;
        assert_eq!(acme[1].number.as_deref(), Some("ORD-2026-000002"));
        assert_eq!(acme[1].line_ids, [3.into(), 4.into()]);
        assert_eq!(zeta[0].number.as_deref(), Some("ORD-2026-000001"));
        assert_eq!(zeta[0].id.get(), 3);
        Ok(())
    }
}
