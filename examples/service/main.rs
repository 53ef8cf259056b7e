//! An order service on existing tables. `README.md` says how to run it.

mod ids;

use std::env;
use std::sync::Arc;

use anyhow::Context;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use id_types::PublicId;
use serde_json::{Value, json};
use sqlx::PgPool;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

struct App {
    pool: PgPool,
    ids: ids::Ids,
}

/// Takes a list of orders, each a list of items.
async fn create_orders(
    State(app): State<Arc<App>>,
    Path(tenant): Path<String>,
    Json(orders): Json<Vec<Vec<String>>>,
) -> Result<Json<Value>, Failure> {
    let year = jiff::Timestamp::now().strftime("%Y").to_string();
    let order_ids = app.ids.orders.next_ids(orders.len()).await?;
    let counter = app.ids.numbers.get(&format!("{year}/{tenant}")).await?;
    let numbers = counter.next_range(orders.len()).await?;
    let numbers = Vec::from_iter(numbers.iter().map(|it| format!("ORD-{year}-{it:06}")));

    // The keys are known, so the lines can go in the same statement as their orders.
    let (mut parents, mut items) = (Vec::new(), Vec::new());
    for (&id, its_items) in order_ids.iter().zip(orders) {
        parents.extend(std::iter::repeat_n(id, its_items.len()));
        items.extend(its_items);
    }
    let insert = sqlx::query(
        "WITH _ AS (INSERT INTO orders (id, number, tenant) SELECT *, $3 FROM UNNEST($1, $2))
         INSERT INTO lines (order_id, item) SELECT * FROM UNNEST($4, $5)",
    );
    let insert = insert.bind(&order_ids).bind(&numbers).bind(tenant);
    insert.bind(parents).bind(items).execute(&app.pool).await?;

    let created = order_ids.into_iter().zip(numbers);
    let created =
        created.map(|(id, number)| json!({ "id": app.ids.key.hide(id), "number": number }));
    Ok(Json(created.collect()))
}

async fn show_order(
    State(app): State<Arc<App>>,
    Path((tenant, order)): Path<(String, PublicId<ids::Order>)>,
) -> Result<Response, Failure> {
    // A public ID is no permission, so the tenant is checked too.
    let select = sqlx::query_as(
        "SELECT number, ARRAY(SELECT item FROM lines WHERE order_id = orders.id ORDER BY id)
         FROM orders WHERE id = $1 AND tenant = $2",
    );
    let select = select.bind(app.ids.key.reveal(order)).bind(tenant);
    let found: Option<(Option<String>, Vec<String>)> = select.fetch_optional(&app.pool).await?;
    Ok(match found {
        Some((number, items)) => Json(json!({ "number": number, "items": items })).into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    })
}

async fn ready(State(app): State<Arc<App>>) -> Result<(), Failure> {
    Ok(app.ids.orders.ready().await?)
}

async fn metrics(State(app): State<Arc<App>>) -> String {
    ids::metrics(&app.ids)
}

/// Any error is logged, and is a 503 to the caller.
struct Failure;

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        tracing::error!("{error}");
        Self
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        StatusCode::SERVICE_UNAVAILABLE.into_response()
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .init();
    let variable = |name| env::var(name).with_context(|| format!("set {name}"));
    let pool = PgPool::connect(&variable("DATABASE_URL")?).await?;
    let ids = ids::open(&pool, &variable("PUBLIC_ID_SECRET")?).await?;
    let routes = Router::new()
        .route("/tenants/{tenant}/orders", post(create_orders))
        .route("/tenants/{tenant}/orders/{order}", get(show_order))
        .route("/ready", get(ready))
        .route("/metrics", get(metrics))
        .with_state(Arc::new(App { pool, ids }));

    // The generators need no shutdown. What they hold becomes a gap.
    let mut terminate = signal(SignalKind::terminate())?;
    let stop = async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = tokio::signal::ctrl_c() => {}
        }
    };
    let listener =
        TcpListener::bind(variable("ADDRESS").unwrap_or("127.0.0.1:3000".into())).await?;
    println!("listening on {}", listener.local_addr()?);
    Ok(axum::serve(listener, routes)
        .with_graceful_shutdown(stop)
        .await?)
}
