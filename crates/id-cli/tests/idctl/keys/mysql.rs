//! `keys` on MariaDB, or on MySQL.

use integration_tests::MySql;

use super::{RAISE, assert_row, owners_sql, rows, summary};
use crate::Shell;
use crate::session::Session;

/// InnoDB moves its counter past every key that a statement writes, but not past one from a cascade.
fn create_behind(mysql: &MySql, tables: [&str; 2]) {
    mysql.sql("CREATE TABLE owner (id int PRIMARY KEY); INSERT INTO owner VALUES (3)");
    for table in tables {
        mysql.sql(&format!(
            "CREATE TABLE {table} (id int AUTO_INCREMENT PRIMARY KEY, \
                FOREIGN KEY (id) REFERENCES owner (id) ON UPDATE CASCADE);
            INSERT INTO {table} VALUES (3)"
        ));
    }
    mysql.sql("UPDATE owner SET id = 500; INSERT INTO owner VALUES (502), (900)");
}

#[test]
fn each_shape_and_state() {
    let mysql = MySql::start("");
    mysql.sql(
        "CREATE TABLE `A's \\ \"t``` (`The Id é` mediumint AUTO_INCREMENT PRIMARY KEY);
        CREATE TABLE big (id bigint unsigned AUTO_INCREMENT PRIMARY KEY); INSERT INTO big VALUES (18000000000000000000);
        CREATE TABLE full_up (id tinyint AUTO_INCREMENT PRIMARY KEY); INSERT INTO full_up VALUES (127);
        CREATE TABLE half (id tinyint unsigned AUTO_INCREMENT PRIMARY KEY); INSERT INTO half VALUES (127);
        CREATE TABLE locked (id int AUTO_INCREMENT PRIMARY KEY);
        CREATE TABLE odd (id int AUTO_INCREMENT PRIMARY KEY); CREATE TABLE plain (id int);
        SET auto_increment_increment = 2; INSERT INTO odd VALUES (NULL), (12), (NULL);
        CREATE VIEW seen AS SELECT id FROM odd;
        CREATE DATABASE other; CREATE TABLE other.far (id int AUTO_INCREMENT PRIMARY KEY)",
    );
    let url = mysql.url();
    let mut other = Session::open(&url);
    other.run("LOCK TABLES locked WRITE");
    let found = rows(&url, &[]);
    assert_eq!(
        summary(&found, "table column largest limit used state"),
        [
            "A's \\ \"t` The Id é - 8388607 0 ready",
            "big id 18000000000000000000 18446744073709551615 98 nearing-end",
            "full_up id 127 127 100 exhausted",
            "half id 127 255 50 ready",
            "locked id - 2147483647 0 unreadable",
            "odd id 13 2147483647 0 ready",
        ]
    );
    assert_row(
        &found,
        "locked",
        "unreadable",
        "another transaction has locked it",
    );
    // MySQL would still show the position of the first look.
    mysql.sql("INSERT INTO half VALUES (200)");
    assert_eq!(
        summary(&rows(&url, &["--table", "half"]), "position state"),
        ["200 nearing-end"]
    );
    assert_eq!(
        summary(&rows(&url, &["--schema", "other"]), "schema table"),
        ["other far"]
    );
    Shell::new(Some(&url)).fails("keys --table plain", 1, "no sequence or AUTO_INCREMENT");

    other.run("UNLOCK TABLES; SET GLOBAL read_only = 1");
    mysql.sql("CREATE USER nobody IDENTIFIED BY 'hunter2'; GRANT INSERT ON half TO nobody");
    let found = rows(&url.replace("admin", "nobody:hunter2"), &RAISE);
    assert_eq!(found.len(), 1);
    assert_row(&found, "half", "unreadable", "SELECT");
}

#[test]
fn a_counter_that_is_behind_is_raised_and_never_goes_back() {
    let mysql = MySql::start("");
    create_behind(&mysql, ["`It's \\ one`", "overtaken"]);
    mysql.sql("CREATE USER reader IDENTIFIED BY 'hunter2'; GRANT SELECT ON shop.* TO reader");
    let url = mysql.url();
    assert_row(
        &rows(&url, &["--raise"]),
        "overtaken",
        "behind",
        "would be raised past 500",
    );

    let found = rows(&url.replace("admin", "reader:hunter2"), &RAISE);
    // Values that were given, and left no row.
    mysql.sql("BEGIN; INSERT INTO overtaken VALUES (900); ROLLBACK");
    mysql.sql(owners_sql(&found[1]));
    let found = rows(&url, &RAISE);
    assert_eq!(
        summary(&found, "position state note"),
        ["500 ready raised past 500", "900 ready -"]
    );
    let insert = "SET auto_increment_increment = 2, auto_increment_offset = 2; \
                  INSERT INTO `It's \\ one` VALUES (NULL); SELECT LAST_INSERT_ID()";
    assert_eq!(mysql.sql(insert), "502");
}

#[test]
fn myisam_numbers_each_group_apart() {
    let mysql = MySql::start("");
    for table in ["tickets", "worn"] {
        mysql.sql(&format!(
            "CREATE TABLE {table} (tenant int, id tinyint AUTO_INCREMENT, PRIMARY KEY (tenant, id)) ENGINE=MyISAM;
            INSERT INTO {table} (tenant) VALUES (1), (1), (1), (2)"
        ));
    }
    mysql.sql("INSERT INTO worn VALUES (3, 127)");
    let found = rows(&mysql.url(), &RAISE);
    assert_eq!(
        summary(&found, "largest state"),
        ["3 ready", "127 exhausted"]
    );
    mysql.sql("INSERT INTO tickets (tenant) VALUES (1)");
}

#[test]
fn a_column_that_draws_from_a_sequence_is_checked_and_a_text_that_looks_like_one_is_not() {
    let mysql = MySql::start("");
    let url = mysql.url();
    mysql.sql("CREATE TABLE texts (call_of varchar(99) DEFAULT 'nextval(`shop`.`s`)')");
    assert_eq!(rows(&url, &[]).len(), 0);
    // MySQL has no sequences.
    if !mysql.is_mariadb() {
        return;
    }
    let tables = [
        ("a_behind", "", 5000),
        ("b_cached", "", 337),
        ("c_healthy", "NOCACHE", 0),
        ("d_wide", "INCREMENT 50 NOCACHE", 337),
        ("e_cycled", "MAXVALUE 100000 CYCLE NOCACHE", 337),
    ];
    mysql.sql("CREATE DATABASE other");
    for (table, settings, imported) in tables {
        let sequence = format!("other.`{table}``s`");
        mysql.sql(&format!(
            "CREATE SEQUENCE {sequence} {settings}; DO SETVAL({sequence}, 1, 0, {});
            CREATE TABLE {table} (id int PRIMARY KEY DEFAULT (NEXT VALUE FOR {sequence}));
            INSERT INTO {table} VALUES (); INSERT INTO {table} SELECT seq FROM seq_1_to_5000 WHERE seq BETWEEN 2 AND {imported}",
            u8::from(settings.contains("CYCLE"))
        ));
    }
    mysql.sql(
        "CREATE TABLE f_block (id bigint PRIMARY KEY); CREATE SEQUENCE f_block_seq; INSERT INTO f_block VALUES (14);
        CREATE SEQUENCE g_alone;
        CREATE SEQUENCE small MAXVALUE 100; CREATE TABLE h_small (id int DEFAULT (CAST(NEXTVAL(small) AS SIGNED)));
        INSERT INTO h_small VALUES (); CREATE VIEW seen AS SELECT id FROM a_behind;
        SET GLOBAL sql_mode = 'ANSI_QUOTES', sql_quote_show_create = 0",
    );
    let found = rows(&url, &[]);
    assert_eq!(
        summary(&found, "state").join(" "),
        "behind ready ready behind behind behind unchecked nearing-end"
    );
    assert_row(&found, "b_cached", "ready", "--raise makes sure");
    assert_row(&rows(&url, &RAISE), "f_block", "behind", "--sequence");
    for (table, ..) in tables {
        mysql.sql(&format!("INSERT INTO {table} VALUES ()"));
    }
    let named = rows(&url, &["--raise", "--yes", "--sequence", "f_block_seq"]);
    assert_eq!(summary(&named, "position state"), ["14 ready"]);

    mysql.sql("CREATE USER reader IDENTIFIED BY 'hunter2'; GRANT SELECT ON shop.* TO reader");
    let found = rows(&url.replace("admin", "reader:hunter2"), &[]);
    assert_row(&found, "a_behind", "unreadable", "denied");
}
