//! An axum service that gives each new order its ID. Try `curl -X POST 127.0.0.1:3000/orders`.
//!
//! `$ID_STORE` picks the store, and `$ADDRESS` where it listens.

use std::env;

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use id_core::{HiLo, HiLoConfig};
use tokio::net::TcpListener;

#[derive(serde::Serialize)]
struct Order {
    /// As a string, because JavaScript rounds above 2^53.
    #[serde(with = "id_core::as_string")]
    id: i64,
}

async fn new_order(State(ids): State<HiLo>) -> Result<Json<Order>, StatusCode> {
    let id = ids.next_id().await.map_err(|error| {
        eprintln!("{error}");
        StatusCode::SERVICE_UNAVAILABLE
    })?;
    Ok(Json(Order { id }))
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .init();
    let url = env::var("ID_STORE").unwrap_or("sqlite:ids.db?mode=rwc".into());
    let store = id_store_any::connect(&url).await?;
    // One handle for the process. Each request gets a clone, which shares its block.
    let ids = HiLo::open(store, HiLoConfig::new("orders").create_if_missing(true)).await?;

    let app = Router::new()
        .route("/orders", post(new_order))
        .with_state(ids);
    let listener =
        TcpListener::bind(env::var("ADDRESS").unwrap_or("127.0.0.1:3000".into())).await?;
    println!("listening on {}", listener.local_addr()?);
    Ok(axum::serve(listener, app).await?)
}
