//! The settings and mistakes that only MySQL has.

use id_core::ErrorKind::{InvalidInput, NewerFormat, Refused, Unavailable};
use id_core::{HiLo, HiLoConfig, Refill};
use integration_tests::{MySql, Port};

use crate::crashes::draw_through_restarts;
use crate::support::{connect, fails, first_id, orders, refuses};

#[tokio::test(flavor = "multi_thread")]
async fn killed_10_times() {
    let mut mysql = MySql::start("");
    draw_through_restarts(&mysql.url(), || mysql.restart()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn killed_10_times_with_awkward_settings_and_a_trigger() {
    for mode in ["", "NO_BACKSLASH_ESCAPES,ANSI_QUOTES"] {
        let mut mysql = MySql::start(&format!(
            "--autocommit=0 --completion-type=CHAIN --sql-mode={mode}"
        ));
        let store = connect(&format!("{}?table=a`b", mysql.url())).await;
        let large = HiLoConfig::new(r"it's \ a name").start((1 << 60) + 1);
        let large = HiLo::create(store, large.refill(Refill::fixed(1)))
            .await
            .unwrap();
        assert_eq!(large.next_id().await.unwrap(), (1 << 60) + 1);

        first_id(&mysql.url()).await.unwrap();
        mysql.sql(
            "CREATE TABLE log (id BIGINT AUTO_INCREMENT PRIMARY KEY, mark BIGINT); \
             CREATE TRIGGER logged AFTER UPDATE ON id_records FOR EACH ROW INSERT INTO log (mark) VALUES (NEW.mark)",
        );
        draw_through_restarts(&mysql.url(), || mysql.restart()).await;
        assert_eq!(mysql.sql("SELECT count(*) > 400 FROM log"), "1");
        assert_eq!(large.next_id().await.unwrap(), (1 << 60) + 2);
    }
}

#[tokio::test]
async fn what_is_not_safe_is_refused_and_what_may_not_be_is_found() {
    let mysql = MySql::start("--log-bin=log --server-id=1 --sync-binlog=1");
    let (url, store) = (mysql.url(), connect(&mysql.url()).await);
    let hilo = HiLo::open(store.clone(), orders(1)).await.unwrap();
    assert_eq!(store.audit().await.unwrap(), []);
    mysql.sql("SET GLOBAL innodb_flush_log_at_trx_commit = 2, sync_binlog = 0");
    mysql.sql("CREATE USER app IDENTIFIED BY 'hunter2'; GRANT SELECT ON shop.* TO app");
    let as_app = url.replace("admin", "app:hunter2");
    let trusted = connect(&format!("{as_app}?durability=trusted")).await;
    let findings = trusted.audit().await.unwrap();
    let expected = [
        "innodb_flush_log_at_trx_commit",
        "sync_binlog",
        "could not check whether it has a replica",
    ];
    assert_eq!(findings.len(), 3, "{findings:?}");
    assert!(
        findings
            .iter()
            .zip(expected)
            .all(|(it, words)| it.problem.contains(words))
    );
    fails(first_id(&as_app).await, Refused, &["denied", "UPDATE"]);

    mysql.sql("SET GLOBAL read_only = ON");
    refuses(&url, Unavailable, &["read-only", "127.0.0.1"]).await;
    fails(hilo.next_id().await, Unavailable, &["read-only"]);
    mysql.sql("SET GLOBAL read_only = OFF");

    mysql.sql(
        "CREATE TRIGGER undone BEFORE UPDATE ON id_records FOR EACH ROW SET NEW.mark = OLD.mark",
    );
    fails(hilo.next_id().await, Refused, &["triggers"]);
    mysql.sql("DROP TRIGGER undone; UPDATE id_records SET format = 2");
    fails(hilo.next_id().await, NewerFormat, &["format 2"]);
    assert_eq!(mysql.sql("SELECT format, mark FROM id_records"), "2\t0");

    mysql.sql("ALTER TABLE id_records ENGINE=MyISAM");
    refuses(
        &url,
        Refused,
        &["MyISAM", "ALTER TABLE `id_records` ENGINE=InnoDB"],
    )
    .await;
}

#[tokio::test]
async fn a_reader_without_read_only_is_not_the_primary() {
    let mut mysql = MySql::start("");
    first_id(&mysql.url()).await.unwrap();
    for option in ["--innodb-read-only=1", "--transaction-read-only=1"] {
        mysql.shut_down();
        mysql.restart_with(option);
        assert_eq!(mysql.sql("SELECT @@global.read_only"), "0");
        refuses(&mysql.url(), Unavailable, &["read-only", "primary"]).await;
    }
}

#[tokio::test]
async fn a_filter_on_our_table_is_found() {
    let mysql = MySql::start("--skip-log-bin --replicate-ignore-table=shop.id_records");
    let findings = connect(&mysql.url()).await.audit().await.unwrap();
    assert!(
        matches!(&findings[..], [it] if it.problem.contains("filter commits")),
        "{findings:?}"
    );
}

#[tokio::test]
async fn a_replica_is_found() {
    let (primary, replica) = (
        MySql::start("--log-bin=log --server-id=1 --sync-binlog=1"),
        MySql::start("--server-id=2"),
    );
    replica.replicate_from(&primary);
    integration_tests::wait_until("the replica connects", || {
        primary.sql("SHOW PROCESSLIST").contains("Binlog Dump")
    });
    let trusted = connect(&format!("{}?durability=trusted", primary.url())).await;
    let findings = trusted.audit().await.unwrap();
    assert!(
        matches!(&findings[..], [it] if it.problem.contains("has a replica")),
        "{findings:?}"
    );
}

#[tokio::test]
async fn urls() {
    let (mysql, closed) = (MySql::start(""), Port::reserve());
    let (url, port) = (mysql.url(), mysql.port());
    let accepted = [
        format!(" MariaDB://admin@127.0.0.1:{port}/shop?SSL-Mode=Disabled&charset=utf8mb4&\r\n"),
        format!(
            "mysql://root@localhost/shop?socket={}",
            mysql.socket().display()
        ),
        format!("{url}?table=id_records&timeout_ms=9000"),
    ];
    for (id, url) in (1..).zip(accepted) {
        assert_eq!(first_id(&url).await.unwrap(), id);
    }
    for (url, kind, cause) in [
        (format!("{url}?tabel=x"), InvalidInput, "table, timeout_ms"),
        (
            format!("{url}?ssl-mode=always"),
            InvalidInput,
            "verify_identity",
        ),
        (format!("{url}?durability=guarded"), Refused, "guarded"),
        (url.replace("/shop", ""), InvalidInput, "no database"),
        (url.replace("/shop", "/shoq"), Refused, "shoq"),
        (url.replace("admin", "admin:hunter2"), Refused, "password"),
        (
            url.replace("admin", "admin:hunter2/"),
            InvalidInput,
            "percent-encode",
        ),
        (
            format!("mysql://app:hunter2@127.0.0.1:{closed}/shop"),
            Unavailable,
            "refused",
        ),
    ] {
        refuses(&url, kind, &[cause]).await;
    }
}
