//! Random graphs give the same rows and links in a batch as in single inserts.

use std::collections::HashMap;
use std::sync::Arc;

use fastrand::Rng;
use id_core::{ExternalIds, HiLo, IdGenerator, Scheme, Sequence, Snowflake};
use id_sea_orm::Batch;
use id_types::{HiddenId, Id};
use integration_tests::{Sources, seeded};
use sea_orm::{
    ActiveModelTrait, ActiveValue, Database, DatabaseConnection, DbBackend, DbErr, EntityTrait,
    NotSet, Set,
};

use crate::support::{Outcome, Server, Shop};

on_each_server!(every_source_of_keys_gives_the_rows_of_single_inserts);

const GRAPHS: usize = 12;

id_types::entity!(pub Sale, "sal");
id_types::entity!(pub Tag, "tag");

mod customer {
    use sea_orm::entity::prelude::*;

    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(schema_name = "Other Shop", table_name = "customers")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub label: String,
        pub note: Option<String>,
    }
    impl ActiveModelBehavior for ActiveModel {}
}

mod sale {
    use sea_orm::entity::prelude::*;

    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "Sale's \"$1?\"")]
    pub struct Model {
        #[sea_orm(primary_key, column_name = "Sale No.")]
        pub id: id_types::HiddenId<super::Sale>,
        pub label: String,
        #[sea_orm(column_name = "select")]
        pub note: Option<String>,
        pub customer_id: i64,
        #[sea_orm(belongs_to, from = "customer_id", to = "id")]
        pub customer: HasOne<super::customer::Entity>,
    }
    impl ActiveModelBehavior for ActiveModel {}
}

mod item {
    use sea_orm::entity::prelude::*;

    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "items")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub label: String,
        pub note: Option<String>,
        /// A trigger copies it from the sale.
        pub sale_label: Option<String>,
        pub sale_id: id_types::HiddenId<super::Sale>,
        #[sea_orm(belongs_to, from = "sale_id", to = "id")]
        pub sale: HasOne<super::sale::Entity>,
    }
    impl ActiveModelBehavior for ActiveModel {}
}

mod tag {
    use sea_orm::entity::prelude::*;

    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "tags")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: id_types::Id<super::Tag>,
        pub label: String,
        pub note: Option<String>,
        pub parent_id: Option<id_types::Id<super::Tag>>,
        #[sea_orm(self_ref, relation_enum = "Parent", from = "parent_id", to = "id")]
        pub parent: HasOne<Entity>,
    }
    impl ActiveModelBehavior for ActiveModel {}
}

mod tagging {
    use sea_orm::entity::prelude::*;

    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "taggings")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub item_id: i64,
        #[sea_orm(primary_key, auto_increment = false)]
        pub tag_id: id_types::Id<super::Tag>,
        pub note: Option<String>,
        #[sea_orm(belongs_to, from = "item_id", to = "id")]
        pub item: HasOne<super::item::Entity>,
        #[sea_orm(belongs_to, from = "tag_id", to = "id")]
        pub tag: HasOne<super::tag::Entity>,
    }
    impl ActiveModelBehavior for ActiveModel {}
}

fn sales_table(shop: &Shop) -> &'static str {
    let standard = r#""Sale's ""$1?""""#;
    shop.pick(standard, r#"`Sale's "$1?"`"#, standard)
}

async fn create_tables(shop: &Shop) {
    let run = async |sql: &str| {
        let sql = sql.replace('`', shop.pick("\"", "`", "\""));
        shop.run(&sql.replace("SALES", sales_table(shop))).await;
    };
    let other_schema = "CREATE SCHEMA `Other Shop`";
    run(shop.pick(
        other_schema,
        other_schema,
        "ATTACH ':memory:' AS `Other Shop`",
    ))
    .await;
    // SQLite's foreign keys cannot reach another schema.
    let customer = ", FOREIGN KEY (customer_id) REFERENCES `Other Shop`.customers (id)";
    let customer = shop.pick(customer, customer, "");
    let note = "varchar(20) DEFAULT 'default'";
    run(&format!(
        "CREATE TABLE `Other Shop`.customers (id KEY_COLUMN, label text, note {note});
         CREATE TABLE SALES (`Sale No.` KEY_COLUMN, label text, `select` {note}, customer_id bigint {customer});
         CREATE TABLE items (id KEY_COLUMN, label text, note {note}, sale_label text, sale_id bigint,
             FOREIGN KEY (sale_id) REFERENCES SALES (`Sale No.`));
         CREATE TABLE tags (id {}, label text, note {note}, parent_id bigint,
             FOREIGN KEY (parent_id) REFERENCES tags (id) ON DELETE CASCADE);
         CREATE TABLE taggings (item_id bigint, tag_id bigint, note {note}, PRIMARY KEY (item_id, tag_id),
             FOREIGN KEY (item_id) REFERENCES items (id), FOREIGN KEY (tag_id) REFERENCES tags (id))",
        shop.pick("bigserial PRIMARY KEY", "KEY_COLUMN", "KEY_COLUMN")
    ))
    .await;
    let label = "(SELECT label FROM SALES WHERE `Sale No.` = NEW.sale_id)";
    run(&shop.pick(
        format!(
            "CREATE FUNCTION copy_label() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.sale_label = {label}; RETURN NEW; END $$;
             CREATE TRIGGER copy_label BEFORE INSERT ON items FOR EACH ROW EXECUTE FUNCTION copy_label();
             ALTER TABLE items ENABLE ROW LEVEL SECURITY;
             CREATE POLICY has_a_sale ON items USING (EXISTS (SELECT FROM SALES WHERE `Sale No.` = sale_id));
             CREATE ROLE clerk LOGIN PASSWORD 'clerk'; GRANT USAGE ON SCHEMA `Other Shop` TO clerk;
             GRANT INSERT, SELECT ON ALL TABLES IN SCHEMA public, `Other Shop` TO clerk;
             GRANT USAGE ON SEQUENCE tags_id_seq TO clerk"
        ),
        format!(
            "CREATE TRIGGER copy_label BEFORE INSERT ON items FOR EACH ROW SET NEW.sale_label = {label};
             CREATE USER clerk; GRANT INSERT, SELECT ON shop.* TO clerk; GRANT INSERT, SELECT ON `Other Shop`.* TO clerk"
        ),
        format!(
            "CREATE TRIGGER copy_label AFTER INSERT ON items BEGIN UPDATE items SET sale_label = {label} WHERE id = NEW.id; END"
        ),
    ))
    .await;
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Customer,
    Sale,
    Item,
    Tag,
    Tagging,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Call {
    Add,
    AddAll,
    Extend,
}

/// A row. Its label is its number among the graph's rows.
#[derive(Debug)]
struct Node {
    label: usize,
    note: ActiveValue<Option<String>>,
    parents: Vec<usize>,
}

#[derive(Debug)]
struct Step {
    kind: Kind,
    call: Call,
    nodes: Vec<Node>,
    then_flushes: bool,
}

fn random_graph(rng: &mut Rng) -> Vec<Step> {
    use Kind::*;
    let (mut steps, mut labels) = (Vec::<Step>::new(), 0..);
    // Some graphs leave no column out, since PostgreSQL takes those as arrays.
    let kinds_of_note = rng.usize(1..=3);
    for _ in 0..40 {
        let kind = rng.choice([Customer, Sale, Item, Tag, Tagging]).unwrap();
        let call = rng.choice([Call::Add, Call::AddAll, Call::Extend]).unwrap();
        let parent_kinds: &[Kind] = match kind {
            Sale => &[Customer],
            Item => &[Sale],
            Tagging => &[Item, Tag],
            Tag if rng.bool() => &[Tag],
            Customer | Tag => &[],
        };
        let nodes_of = |kind| {
            let known = steps.iter().filter(move |step| {
                step.kind == kind && (kind == Tagging || step.call != Call::Extend)
            });
            known.flat_map(|step| &step.nodes)
        };
        let mut nodes = Vec::<Node>::new();
        for _ in 0..rng.usize(..5) {
            let parent = |&kind| rng.choice(Vec::from_iter(nodes_of(kind).map(|node| node.label)));
            let Some(parents) = parent_kinds.iter().map(parent).collect::<Option<Vec<_>>>() else {
                continue;
            };
            let is_twin = |node: &Node| node.parents == parents;
            if kind == Tagging && (nodes_of(kind).any(is_twin) || nodes.iter().any(is_twin)) {
                continue;
            }
            let label = labels.next().unwrap();
            let notes = [Set(Some(format!("'; -- {label}"))), Set(None), NotSet];
            let note = rng.choice(&notes[..kinds_of_note]).unwrap().clone();
            nodes.push(Node {
                label,
                note,
                parents,
            });
        }
        steps.push(Step {
            kind,
            call,
            nodes,
            then_flushes: rng.u8(..12) == 0,
        });
    }
    steps
}

/// The key of each row that a later one may refer to, by its label.
type KnownKeys = HashMap<usize, i64>;

/// Evaluates `$write` with the step's `$rows`, and `$number`, which makes an `i64` of their key.
macro_rules! with_rows {
    ($step:expr, $known:expr, $are_keys_set:expr, |$rows:ident, $number:ident| $write:expr) => {{
        let parent = |node: &Node, place: usize| $known[&node.parents[place]];
        macro_rules! rows {
            ($module:ident, $key:expr, |$node:ident| $others:tt) => {{
                let row = |$node: &Node| {
                    let mut row = $module::ActiveModel $others;
                    (row.label, row.note) = (Set($node.label.to_string()), $node.note.clone());
                    if $are_keys_set {
                        row.id = Set($key(5000 - $node.label as i64));
                    }
                    row
                };
                let ($rows, $number) = (Vec::from_iter($step.nodes.iter().map(row)), i64::from);
                $write
            }};
        }
        match $step.kind {
            Kind::Customer => rows!(customer, i64::from, |node| { ..Default::default() }),
            Kind::Sale => rows!(sale, HiddenId::new, |node| { customer_id: Set(parent(node, 0)), ..Default::default() }),
            Kind::Item => rows!(item, i64::from, |node| { sale_id: Set(HiddenId::new(parent(node, 0))), ..Default::default() }),
            Kind::Tag => rows!(tag, Id::new, |node| {
                parent_id: Set(node.parents.first().map(|label| Id::new($known[label]))),
                ..Default::default()
            }),
            Kind::Tagging => {
                let row = |node: &Node| tagging::ActiveModel {
                    item_id: Set(parent(node, 0)),
                    tag_id: Set(Id::new(parent(node, 1))),
                    note: node.note.clone(),
                };
                let ($rows, $number) = (Vec::from_iter($step.nodes.iter().map(row)), |(item, _)| item);
                $write
            }
        }
    }};
}

async fn insert_singly(db: &DatabaseConnection, graph: &[Step]) -> Result<KnownKeys, DbErr> {
    async fn insert<A: ActiveModelTrait>(
        db: &DatabaseConnection,
        row: A,
    ) -> Result<sea_orm::InsertResult<A>, DbErr> {
        A::Entity::insert(row).exec(db).await
    }
    let mut known = KnownKeys::new();
    for step in graph {
        let mut keys = Vec::new();
        with_rows!(step, known, false, |rows, number| for row in rows {
            keys.push(number(insert(db, row).await?.last_insert_id));
        });
        known.extend(step.nodes.iter().map(|node| node.label).zip(keys));
    }
    Ok(known)
}

async fn insert_in(
    mut batch: Batch<'_>,
    graph: &[Step],
    are_keys_set: bool,
    mut known: KnownKeys,
) -> Result<KnownKeys, DbErr> {
    for step in graph {
        let mut keys = Vec::new();
        with_rows!(step, known, are_keys_set, |rows, number| match step.call {
            Call::Add => {
                for row in rows {
                    keys.push(number(batch.add(row).await?));
                }
            }
            Call::AddAll => keys.extend(batch.add_all(rows).await?.into_iter().map(number)),
            Call::Extend => batch.extend(rows).await?,
        });
        known.extend(step.nodes.iter().map(|node| node.label).zip(keys));
        if step.then_flushes {
            batch.flush().await?;
        }
    }
    batch.commit().await?;
    Ok(known)
}

/// Every row as text, with labels in place of keys. It checks the keys that were told, and deletes the rows.
async fn take_rows(shop: &Shop, told: &KnownKeys) -> Result<Vec<String>, DbErr> {
    let db = &shop.db;
    let (customers, sales) = (
        customer::Entity::find().all(db).await?,
        sale::Entity::find().all(db).await?,
    );
    let (items, tags) = (
        item::Entity::find().all(db).await?,
        tag::Entity::find().all(db).await?,
    );
    let mut rows = Vec::new();
    let mut add = |id: i64, label: &str, rest: &dyn std::fmt::Debug| {
        assert_eq!(
            told.get(&label.parse().unwrap()).unwrap_or(&id),
            &id,
            "row {label}"
        );
        rows.push(format!("{label} {rest:?}"));
    };
    macro_rules! label {
        ($rows:expr, $id:expr) => {
            &$rows.iter().find(|row| row.id == $id).unwrap().label
        };
    }
    for row in &customers {
        add(row.id, &row.label, &row.note);
    }
    for row in &sales {
        add(
            row.id.into(),
            &row.label,
            &(&row.note, label!(customers, row.customer_id)),
        );
    }
    for row in &items {
        assert_eq!(row.sale_label.as_ref(), Some(label!(sales, row.sale_id)));
        add(row.id, &row.label, &(&row.note, &row.sale_label));
    }
    for row in &tags {
        add(
            row.id.into(),
            &row.label,
            &(&row.note, row.parent_id.map(|id| label!(tags, id))),
        );
    }
    for row in tagging::Entity::find().all(db).await? {
        rows.push(format!(
            "{:?}",
            (
                label!(items, row.item_id),
                label!(tags, row.tag_id),
                row.note
            )
        ));
    }
    tagging::Entity::delete_many().exec(db).await?;
    tag::Entity::delete_many().exec(db).await?;
    item::Entity::delete_many().exec(db).await?;
    sale::Entity::delete_many().exec(db).await?;
    customer::Entity::delete_many().exec(db).await?;
    rows.sort();
    Ok(rows)
}

async fn every_source_of_keys_gives_the_rows_of_single_inserts(shop: &Shop) -> Outcome {
    create_tables(shop).await;
    let (store_url, clerk_url) = match &shop.server {
        Server::Postgres(_) => (
            shop.url.clone(),
            Some(shop.url.replace("admin", "clerk:clerk")),
        ),
        Server::MySql(_) => (shop.url.clone(), Some(shop.url.replace("admin", "clerk"))),
        Server::Sqlite(_) => (shop.url.replace("shop.db", "ids.db"), None),
    };
    let store = id_store_any::connect(&store_url).await?;
    let hilo = HiLo::create(store.clone(), "hilo").await?;
    let sequence = Sequence::create(store.clone(), "sequence").await?;
    let snowflake = Snowflake::create(store, "snowflake").await?;
    let mut items: Arc<dyn IdGenerator> = Arc::new(hilo.clone());
    if shop.backend == DbBackend::Postgres {
        let column = Sources::connect(&shop.url).await.column("items", "id");
        items = Arc::new(ExternalIds::open(column, Scheme::Plain).await?);
    }
    // The clerk may only insert and select, and row security applies to it.
    let mut roles = vec![shop.db.clone()];
    if let Some(url) = clerk_url {
        roles.push(Database::connect(url).await?);
    }

    let (mut rng, mut rows_compared) = (seeded(), 0);
    for _ in 0..GRAPHS {
        let graph = random_graph(&mut rng);
        let expected = take_rows(shop, &insert_singly(&shop.db, &graph).await?).await?;
        for db in &roles {
            for source in ["the table", "generators", "some generators", "the caller"] {
                // In the second batch, a child of an older row can come before any row of its parent's table.
                let mut told = KnownKeys::new();
                for half in graph.chunks(graph.len() / 2) {
                    let mut batch = Batch::begin(db).await?;
                    if source.contains("generators") {
                        batch = batch
                            .keys(sale::Entity, hilo.clone().typed::<Sale>())
                            .keys(item::Entity, &items);
                    }
                    if source == "generators" {
                        batch = batch
                            .keys(customer::Entity, &sequence)
                            .keys(tag::Entity, &snowflake);
                    }
                    told = insert_in(batch, half, source == "the caller", told).await?;
                }
                assert_eq!(
                    take_rows(shop, &told).await?,
                    expected,
                    "keys from {source}"
                );
                rows_compared += expected.len();
            }
        }
    }
    assert!(rows_compared > 1000, "{rows_compared}");
    Ok(())
}
