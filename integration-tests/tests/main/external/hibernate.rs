//! A real Hibernate and our clients, inserting into the same tables at the same time.

use futures_util::future::join_all;
use id_core::{ExternalIds, Scheme};
use id_sql::Source;
use integration_tests::{Hibernate, MySql, Postgres, Sources, SqlServer, wait_until};

use super::fixed;
use crate::sql::Other;

const SIZE: u64 = 10;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Storage {
    Sequence,
    OneRow,
    RowPerEntity,
}

struct Entity {
    table: String,
    storage: Storage,
    optimizer: &'static str,
    /// What our clients are told.
    scheme: Scheme,
}

impl Entity {
    fn schema(&self) -> String {
        let (table, increment) = (
            &self.table,
            if self.optimizer == "legacy-hilo" {
                1
            } else {
                SIZE
            },
        );
        let counter = match self.storage {
            Storage::Sequence => format!("CREATE SEQUENCE {table}_ids INCREMENT {increment}"),
            Storage::OneRow => format!(
                "CREATE TABLE {table}_ids (next_val bigint); INSERT INTO {table}_ids VALUES (1)"
            ),
            Storage::RowPerEntity => format!(
                "CREATE TABLE {table}_ids (sequence_name varchar(255) PRIMARY KEY, next_val bigint); \
                 INSERT INTO {table}_ids VALUES ('other', 1)"
            ),
        };
        // No primary key, so that a collision can be counted.
        format!("CREATE TABLE {table} (id bigint, writer varchar(9)); {counter};")
    }

    fn generator(&self) -> String {
        let Self {
            table, optimizer, ..
        } = self;
        let (class, name, more) = match self.storage {
            Storage::Sequence => ("SequenceStyleGenerator", "sequence_name", ""),
            Storage::OneRow => (
                "SequenceStyleGenerator",
                "sequence_name",
                "<param name='force_table_use'>true</param>",
            ),
            Storage::RowPerEntity => (
                "TableGenerator",
                "table_name",
                "<param name='segment_value'>orders</param>",
            ),
        };
        format!(
            "<generator class='org.hibernate.id.enhanced.{class}'><param name='{name}'>{table}_ids</param>\
             <param name='optimizer'>{optimizer}</param><param name='increment_size'>{SIZE}</param>{more}\
             </generator>"
        )
    }

    fn source(&self, store: &Sources) -> Source {
        let counter = format!("{}_ids", self.table);
        let source = match self.storage {
            Storage::Sequence => store.sequence(&counter),
            Storage::OneRow => store.table(&counter, "next_val"),
            Storage::RowPerEntity => store
                .table(&counter, "next_val")
                .row("sequence_name", "orders"),
        };
        source.keys(&self.table, "id")
    }
}

fn entities(storages: &[Storage]) -> Vec<Entity> {
    let schemes = [
        ("pooled", Scheme::Pooled(SIZE)),
        ("pooled-lo", Scheme::Pooled(SIZE)),
        ("legacy-hilo", Scheme::LegacyHiLo(SIZE)),
    ];
    let entity = |storage: Storage, (optimizer, scheme): (&'static str, Scheme)| Entity {
        table: format!("{storage:?}_{}", optimizer.replace('-', "_")).to_lowercase(),
        storage,
        optimizer,
        scheme,
    };
    storages
        .iter()
        .flat_map(|&storage| schemes.map(|it| entity(storage, it)))
        .collect()
}

/// The number of collisions in each entity's table.
async fn insert_side_by_side(
    server: &SqlServer,
    jdbc_url: &str,
    dialect: &str,
    entities: &[Entity],
) -> Vec<u32> {
    server.sql(&String::from_iter(entities.iter().map(Entity::schema)));
    let generators = Vec::from_iter(entities.iter().map(|it| (&*it.table, it.generator())));
    let mut peer = Hibernate::start(jdbc_url, dialect, &generators);
    let number = |select: String| server.sql(&select).parse::<u32>().unwrap();
    let peer_rows = || {
        number(format!(
            "SELECT count(*) FROM {} WHERE writer = 'hibernate'",
            entities[0].table
        ))
    };
    let mut wait_for_peer = |rows| {
        wait_until("Hibernate inserts", || {
            peer.assert_running();
            peer_rows() >= rows
        });
    };
    wait_for_peer(1);

    let store = Sources::connect(&format!("{}?timeout_ms=30000", server.url())).await;
    let client = async |entity: &Entity, values: u64| {
        let mut source = entity.source(&store);
        if entity.scheme == Scheme::Plain {
            source = source.unchecked();
        }
        let ids = ExternalIds::open(source, fixed(entity.scheme, values))
            .await
            .unwrap();
        let mut connection = Other::connect(server).await;
        for _ in 0..4 {
            let rows = ids
                .next_ids(13)
                .await
                .unwrap()
                .into_iter()
                .map(|id| format!("({id}, 'rust')"));
            let rows = Vec::from_iter(rows).join(",");
            connection
                .run(&format!("INSERT INTO {} VALUES {rows}", entity.table))
                .await;
        }
    };
    for _ in 0..5 {
        join_all(
            entities
                .iter()
                .flat_map(|entity| [1, 3].map(|values| client(entity, values))),
        )
        .await;
        wait_for_peer(peer_rows() + 3 * SIZE as u32);
    }
    drop(peer);
    let collisions = |it: &Entity| {
        number(format!(
            "SELECT count(*) - count(DISTINCT id) FROM {}",
            it.table
        ))
    };
    entities.iter().map(collisions).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn on_postgres_the_right_schemes_never_collide_and_a_wrong_one_does() {
    let server = SqlServer::SqlxPostgres(Postgres::start(""));
    let mut entities = entities(&[Storage::Sequence, Storage::OneRow, Storage::RowPerEntity]);
    entities.push(Entity {
        table: "wrong".into(),
        storage: Storage::Sequence,
        optimizer: "pooled",
        scheme: Scheme::Plain,
    });
    let url = format!("jdbc:postgresql://127.0.0.1:{}/postgres", server.port());
    let collisions = insert_side_by_side(&server, &url, "PostgreSQLDialect", &entities).await;
    assert_eq!(collisions[..9], [0; 9]);
    assert!(collisions[9] > 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn on_mysql_the_right_schemes_never_collide() {
    let server = SqlServer::MySql(MySql::start(""));
    let entities = entities(&[Storage::OneRow, Storage::RowPerEntity]);
    let url = format!("jdbc:mariadb://127.0.0.1:{}/shop", server.port());
    let collisions = insert_side_by_side(&server, &url, "MySQL5InnoDBDialect", &entities).await;
    assert_eq!(collisions, [0; 6]);
}
