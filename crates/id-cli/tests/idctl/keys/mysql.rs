//! `keys` on MariaDB, or on MySQL.

use integration_tests::MySql;

use super::{assert_row, owners_sql, rows, summary};
use crate::Shell;
use crate::session::Session;

const RAISE: [&str; 2] = ["--raise", "--yes"];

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

    if mysql.sql("SELECT VERSION()").contains("MariaDB") {
        mysql.sql("CREATE SEQUENCE s; CREATE TABLE drawn (id int DEFAULT NEXT VALUE FOR s)");
        assert_row(
            &rows(&url, &["--table", "drawn"]),
            "drawn",
            "unreadable",
            "MariaDB sequence",
        );
    }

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
