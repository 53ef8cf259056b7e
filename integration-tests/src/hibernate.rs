//! A real Hibernate application.

use std::process::{Child, Command};

use crate::Watchdog;

const JARS: &str = "postgresql mariadb-java-client hibernate-core hibernate-commons-annotations antlr \
    commons-collections3 dom4j javassist geronimo-jpa_2.0_spec geronimo-jta-1.2-spec slf4j-api slf4j-nop";

/// Inserts rows into the columns `id` and `writer` of some tables, until it is dropped.
#[derive(Debug)]
pub struct Hibernate {
    child: Child,
    _watchdog: Watchdog,
}

impl Hibernate {
    /// `generators` has each table, with the XML of its key's generator.
    pub fn start(jdbc_url: &str, dialect: &str, generators: &[(&str, String)]) -> Self {
        let jars = JARS
            .split(' ')
            .map(|jar| format!("/usr/share/java/{jar}.jar"));
        let classes = generators.iter().map(|(table, generator)| {
            format!(
                "<class entity-name='{table}' table='{table}'><id name='id' type='long'>{generator}</id>\
                 <property name='writer' type='string'/></class>"
            )
        });
        // Hibernate has this DTD in its jar, and fetches nothing.
        let mapping = format!(
            "<!DOCTYPE hibernate-mapping PUBLIC '-//Hibernate/Hibernate Mapping DTD 3.0//EN' \
             'http://www.hibernate.org/dtd/hibernate-mapping-3.0.dtd'><hibernate-mapping>{}</hibernate-mapping>",
            String::from_iter(classes)
        );
        let mut java = Command::new("java");
        java.args([
            "-XX:TieredStopAtLevel=1",
            "-cp",
            &Vec::from_iter(jars).join(":"),
        ]);
        java.arg(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/tests/hibernate/Peer.java"
        ));
        java.args([
            jdbc_url,
            &format!("org.hibernate.dialect.{dialect}"),
            &mapping,
        ]);
        let child = java.args(generators.iter().map(|(table, _)| table)).spawn();
        let child = child.expect("scripts/test installs Java");
        Self {
            _watchdog: Watchdog::of(&child),
            child,
        }
    }

    /// Panics if it has ended, as it does at its first error.
    pub fn assert_running(&mut self) {
        assert_eq!(self.child.try_wait().unwrap(), None);
    }
}

impl Drop for Hibernate {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
