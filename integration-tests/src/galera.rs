//! A Galera cluster of two MariaDB nodes, both of which take writes.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::{MySql, Port, wait_until};

/// Two nodes that start from equal data, so that neither needs a transfer of state.
#[derive(Debug)]
pub struct Galera {
    /// The nodes.
    pub nodes: [MySql; 2],
    _ports: [[Port; 2]; 2],
}

impl Galera {
    /// Starts both, and waits until they take writes.
    pub fn start() -> Self {
        let ports = [(); 2].map(|()| [Port::reserve(), Port::reserve()]);
        let mut first = MySql::start("");
        join(&mut first, &ports[0], "");
        let mut second = first.stop_and_copy();
        let script =
            transfer_script(&fs::read_to_string(second.file("data/grastate.dat")).unwrap());
        for node in [&first, &second] {
            let path = node.file("wsrep_sst_copied");
            fs::write(&path, &script).unwrap();
            fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        }
        join(&mut first, &ports[0], "");
        join(
            &mut second,
            &ports[1],
            &format!("127.0.0.1:{}", ports[0][0]),
        );
        let nodes = [first, second];
        Self {
            nodes,
            _ports: ports,
        }
    }

    /// Runs the statements on the first node, and waits until the second has them.
    pub fn sql(&self, statements: &str) {
        self.nodes[0].sql(statements);
        self.nodes[1].sql("SET wsrep_sync_wait = 1; SELECT 1");
    }
}

/// With no `peer`, the node founds the cluster.
fn join(node: &mut MySql, [group, transfer]: &[Port; 2], peer: &str) {
    node.restart_with(&format!(
        "--wsrep-on=ON --wsrep-provider=/usr/lib/galera/libgalera_smm.so --binlog-format=ROW \
         --wsrep-cluster-address=gcomm://{peer} --wsrep-node-address=127.0.0.1:{group} \
         --wsrep-sst-method=copied --innodb-autoinc-lock-mode=2 --innodb-flush-log-at-trx-commit=2 \
         --wsrep-provider-options=gmcast.listen_addr=tcp://127.0.0.1:{group};\
         ist.recv_addr=127.0.0.1:{transfer};gcache.size=16M"
    ));
    wait_until("the node has joined", || {
        node.sql("SHOW STATUS LIKE 'wsrep_local_state_comment'")
            .ends_with("Synced")
    });
}

/// A script for Galera's state transfer. It sends nothing, and reports the state that was copied.
fn transfer_script(saved_state: &str) -> String {
    let field = |name| {
        saved_state
            .lines()
            .find_map(|line| line.strip_prefix(name))
            .unwrap()
            .trim()
    };
    let state = format!("{}:{} 0", field("uuid:"), field("seqno:"));
    format!(
        "#!/bin/sh\ncase \"$*\" in\n*joiner*) echo ready 127.0.0.1; echo {state} ;;\n\
         *) echo done {state} ;;\nesac\n"
    )
}
