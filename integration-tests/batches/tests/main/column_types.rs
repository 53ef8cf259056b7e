//! Every type of column is stored by a batch as by single inserts.

use id_sea_orm::Batch;
use integration_tests::seeded;
use sea_orm::entity::prelude::*;
use sea_orm::sea_query::value::prelude::MacAddress;
use sea_orm::{DbBackend, Set, Statement};
use serde_json::json;

use crate::support::{Outcome, Shop};

on_each_server!(each_type_is_stored_as_by_single_inserts);

#[derive(Clone, Debug, PartialEq, EnumIter, DeriveActiveEnum)]
#[sea_orm(rs_type = "String", db_type = "Enum", enum_name = "Mood")]
pub enum Mood {
    #[sea_orm(string_value = "glad")]
    Glad,
    #[sea_orm(string_value = "it's sad")]
    Sad,
}

#[derive(Clone, Debug, PartialEq, EnumIter, DeriveActiveEnum)]
#[sea_orm(rs_type = "Enum", db_type = "Enum", enum_name = "Mood")]
pub enum NativeMood {
    #[sea_orm(string_value = "glad")]
    Glad,
    #[sea_orm(string_value = "it's sad")]
    Sad,
}

#[derive(Clone, Debug, PartialEq, EnumIter, DeriveActiveEnum)]
#[sea_orm(rs_type = "i32", db_type = "Integer")]
pub enum Level {
    Low = 1,
    High = 9,
}

struct Sample {
    column: Column,
    postgres_type: &'static str,
    /// Empty if only PostgreSQL has the type.
    mysql_type: &'static str,
    values: Vec<Value>,
}

macro_rules! columns {
    ($($(#[$attribute:meta])* $name:ident: [$($type:tt)*], $postgres:literal, $mysql:literal, $values:expr;)*) => {
        #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
        #[sea_orm(table_name = "samples")]
        pub struct Model {
            #[sea_orm(primary_key)]
            pub id: i64,
            $($(#[$attribute])* pub $name: Option<$($type)*>,)*
        }

        fn samples() -> Vec<Sample> {
            vec![$(Sample {
                column: stringify!($name).parse().unwrap(),
                postgres_type: $postgres,
                mysql_type: $mysql,
                values: Vec::from_iter($values.map(|value: $($type)*| value.into())),
            }),*]
        }
    };
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}

fn parsed<T: std::str::FromStr<Err: std::fmt::Debug>>(texts: [&str; 2]) -> [T; 2] {
    texts.map(|text| text.parse().unwrap())
}

fn moments() -> [TimeDateTimeWithTimeZone; 2] {
    [86_400_000_000_000, 1_800_000_000_123_456_789]
        .map(|nanos| TimeDateTimeWithTimeZone::from_unix_timestamp_nanos(nanos).unwrap())
}

const INSTANTS: [&str; 2] = [
    "1971-01-01T00:00:00Z",
    "2027-03-04T05:06:07.123456789+05:30",
];

columns! {
    flag: [bool], "boolean", "boolean", [true, false];
    tiny: [i8], "\"char\"", "tinyint", [1, i8::MAX];
    small: [i16], "smallint", "smallint", [i16::MIN, i16::MAX];
    medium: [i32], "integer", "integer", [i32::MIN, i32::MAX];
    big: [i64], "bigint", "bigint", [i64::MIN, i64::MAX];
    tiny_unsigned: [u8], "smallint", "tinyint unsigned", [0, u8::MAX];
    small_unsigned: [u16], "integer", "smallint unsigned", [0, u16::MAX];
    medium_unsigned: [u32], "bigint", "integer unsigned", [0, u32::MAX];
    big_unsigned: [u64], "bigint", "bigint unsigned", [0, i64::MAX as u64];
    single: [f32], "real", "float", [0.1, -1e30];
    twice: [f64], "double precision", "double", [0.1, f64::MAX];
    special: [f64], "double precision", "", [f64::NAN, f64::NEG_INFINITY];
    padded: [String], "char(5)", "char(5)", ["a".into(), String::new()];
    words: [String], "text", "text", ["NULL".into(), "{\"é\\'?$1,}".repeat(50)];
    bytes: [Vec<u8>], "bytea", "blob", [vec![], [0, 255, 39].repeat(200)];
    document: [Json], "json", "json", [json!(null), json!({"b": [1.5, null], "a": "x".repeat(400)})];
    #[sea_orm(column_type = "JsonBinary")]
    binary_document: [Json], "jsonb", "json", [json!("text"), json!([[1], [2]])];
    uuid: [Uuid], "uuid", "binary(16)", [Uuid::nil(), Uuid::max()];
    text_uuid: [TextUuid], "text", "text", [Uuid::nil().into(), Uuid::max().into()];
    amount: [Decimal], "numeric(20, 2)", "decimal(20, 2)", parsed(["1.005", "-12345678901234567.89"]);
    price: [Decimal], "money", "", parsed(["1.50", "-3"]);
    big_amount: [BigDecimal], "numeric", "decimal(65, 5)", parsed(["0.00001", &"9".repeat(50)]);
    chrono_date: [Date], "date", "date", parsed(["1000-01-01", "9999-12-31"]);
    chrono_time: [Time], "time", "time(6)", parsed(["00:00:00", "23:59:59.999999"]);
    chrono_moment: [DateTime], "timestamp", "datetime(6)", parsed(["1000-01-01T00:00:00", "2027-03-04T05:06:07.123456789"]);
    chrono_utc: [DateTimeUtc], "timestamptz", "datetime(6)", parsed(INSTANTS);
    chrono_local: [DateTimeLocal], "timestamptz", "datetime(6)", parsed(INSTANTS);
    chrono_zoned: [DateTimeWithTimeZone], "timestamptz", "datetime(6)", parsed(INSTANTS);
    time_date: [TimeDate], "date", "date", moments().map(|moment| moment.date());
    time_time: [TimeTime], "time", "time(6)", moments().map(|moment| moment.time());
    time_moment: [TimeDateTime], "timestamp", "datetime(6)", moments().map(|moment| TimeDateTime::new(moment.date(), moment.time()));
    time_zoned: [TimeDateTimeWithTimeZone], "timestamptz", "datetime(6)", moments();
    unix_time: [TimeUnixTimestamp], "bigint", "bigint", moments().map(TimeUnixTimestamp);
    mood: [Mood], "\"Mood\"", "enum('glad', 'it''s sad')", [Mood::Glad, Mood::Sad];
    native_mood: [NativeMood], "\"Mood\"", "enum('glad', 'it''s sad')", [NativeMood::Glad, NativeMood::Sad];
    level: [Level], "integer", "integer", [Level::Low, Level::High];
    #[sea_orm(save_as = "interval", select_as = "text")]
    span: [String], "interval", "", ["1 day".into(), "-02:00".into()];
    network: [IpNetwork], "inet", "", parsed(["10.1.2.3/8", "::1"]);
    #[sea_orm(column_type = "MacAddr")]
    card: [MacAddress], "macaddr", "", parsed(["00:00:00:00:00:00", "08:00:2b:01:02:03"]);
    embedding: [PgVector], "vector", "", [vec![1.0].into(), vec![0.5, -2.0].into()];
    numbers: [Vec<i32>], "integer[]", "", [vec![], vec![1, 2]];
    texts: [Vec<String>], "text[]", "", [vec!["NULL".into()], vec!["a,b".into(), "\"".into()]];
    moods: [Vec<Mood>], "\"Mood\"[]", "", [vec![], vec![Mood::Sad, Mood::Glad]];
    native_moods: [Vec<NativeMood>], "\"Mood\"[]", "", [vec![], vec![NativeMood::Sad]];
    #[sea_orm(column_type = "JsonBinary")]
    documents: [Vec<Json>], "jsonb", "", [vec![], vec![json!(1), json!({})]];
}

/// Each row as the server shows it. It deletes them.
async fn take_rows(shop: &Shop, samples: &[Sample]) -> Result<Vec<Vec<Option<String>>>, DbErr> {
    let show = |sample: &Sample| {
        let form = shop.pick("NAME::text", "hex(CAST(NAME AS BINARY))", "quote(NAME)");
        form.replace("NAME", sample.column.as_str())
    };
    let columns = Vec::from_iter(samples.iter().map(show)).join(", ");
    let query = Statement::from_string(
        shop.backend,
        format!("SELECT {columns} FROM samples ORDER BY id"),
    );
    let rows = shop.db.query_all_raw(query).await?;
    shop.run("DELETE FROM samples").await;
    let cells = |row: &QueryResult| {
        (0..samples.len())
            .map(|place| row.try_get_by_index(place))
            .collect()
    };
    rows.iter().map(cells).collect()
}

async fn each_type_is_stored_as_by_single_inserts(shop: &Shop) -> Outcome {
    let mut samples = samples();
    if shop.backend == DbBackend::Postgres {
        // Without the extension, bytes under its name take what the driver sends.
        let has_vectors = shop
            .count("pg_available_extensions WHERE name = 'vector'")
            .await
            == 1;
        shop.run(if has_vectors {
            "CREATE EXTENSION vector"
        } else {
            "CREATE DOMAIN vector AS bytea"
        })
        .await;
        shop.run("CREATE TYPE \"Mood\" AS ENUM ('glad', 'it''s sad')")
            .await;
    } else {
        samples.retain(|sample| !sample.mysql_type.is_empty());
    }
    let define = |sample: &Sample| {
        format!(
            "{} {}",
            sample.column.as_str(),
            shop.pick(sample.postgres_type, sample.mysql_type, "")
        )
    };
    let columns = Vec::from_iter(samples.iter().map(define)).join(", ");
    shop.run(&format!("CREATE TABLE samples (id KEY_COLUMN, {columns})"))
        .await;

    // Each type alone, so that no other decides how the rows are sent, and then random mixtures.
    let mut rng = seeded();
    let alone = samples.iter().map(|sample| vec![sample]);
    let mixtures = Vec::from_iter((0..10).map(|_| rng.choose_multiple(&samples, 12)));
    let mut arrays = 0;
    for chosen in alone.chain(mixtures) {
        // Of the two values, NULL and left out.
        for choices in [0..2, 0..3, 2..3, 0..4] {
            let rows = Vec::from_iter((0..6).map(|number| {
                let mut row = ActiveModel {
                    id: Set(number as i64 + 1),
                    ..Default::default()
                };
                for sample in &chosen {
                    let choice = if chosen.len() == 1 {
                        choices.start + number % choices.len()
                    } else {
                        rng.usize(choices.clone())
                    };
                    match choice {
                        0 | 1 => row.set(sample.column, sample.values[choice].clone()),
                        2 => row.set(sample.column, sample.values[0].as_null()),
                        _ => {}
                    }
                }
                row
            }));
            for row in rows.clone() {
                Entity::insert(row).exec_without_returning(&shop.db).await?;
            }
            let expected = take_rows(shop, &samples).await?;
            let mut batch = Batch::begin(&shop.db).await?;
            batch.add_all(rows).await?;
            batch.commit().await?;
            arrays += shop
                .take_statements()
                .iter()
                .filter(|sql| sql.contains(") SELECT "))
                .count();
            assert_eq!(expected.len(), 6);
            assert_eq!(
                take_rows(shop, &samples).await?,
                expected,
                "{:?}",
                chosen[0].column
            );
        }
    }
    // All but `u8`, the cast, the vector and the four arrays, whenever nothing is left out.
    assert!(
        shop.backend != DbBackend::Postgres || arrays >= 3 * (samples.len() - 7),
        "{arrays}"
    );
    Ok(())
}
