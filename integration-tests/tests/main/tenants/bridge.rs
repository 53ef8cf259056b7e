use id_core::{Keyed, Sequence};

pub async fn order_number(
    transaction: &mut sqlx::PgTransaction<'_>,
    numbers: &Keyed<Sequence>,
    tenant: &str,
) -> Result<i64, Box<dyn std::error::Error + Send + Sync>> {
    let upsert = "INSERT INTO order_numbers (tenant, last) VALUES ($1, 1) \
                  ON CONFLICT (tenant) DO UPDATE SET last = order_numbers.last + 1 \
                  RETURNING last, moved";
    let upsert = sqlx::query_as(upsert).bind(tenant);
    let (number, moved): (i64, bool) = upsert.fetch_one(&mut **transaction).await?;
    if !moved {
        return Ok(number);
    }
    let counter = numbers.get(tenant).await?;
    counter.advance_past(number - 1).await?;
    Ok(counter.next_value().await?)
}
