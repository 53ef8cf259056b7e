//! One MariaDB or MySQL server.

use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::Signal;

use crate::process::{Folder, Port, Process, output, unprivileged};

/// MariaDB, or MySQL if `MYSQL_BINDIR` names the folder with its `mysqld` and `mysql`.
///
/// It has the database `shop`. The superuser `admin` needs no password.
#[derive(Debug)]
pub struct MySql {
    process: Option<Process>,
    options: String,
    port: Port,
    folder: Folder,
}

fn oracle_programs() -> Option<PathBuf> {
    std::env::var_os("MYSQL_BINDIR").map(PathBuf::from)
}

fn server(folder: &Folder) -> Command {
    // Debian keeps it in a folder that only root has on its PATH.
    let debian = Some("/usr/sbin/mariadbd").filter(|it| Path::new(it).exists());
    let program =
        oracle_programs().map_or(debian.unwrap_or("mariadbd").into(), |it| it.join("mysqld"));
    let mut command = unprivileged(program, folder);
    command.arg("--no-defaults").args(storage_options(folder));
    command
}

fn storage_options(folder: &Folder) -> [String; 3] {
    [
        format!("--datadir={}", folder.join("data").display()),
        format!("--tmpdir={}", folder.path().display()),
        "--innodb-buffer-pool-size=32M".into(),
    ]
}

impl MySql {
    /// Starts one. `options` are the server's, with spaces between.
    pub fn start(options: &str) -> Self {
        let folder = Folder::unprivileged();
        if oracle_programs().is_some() {
            output(server(&folder).arg("--initialize-insecure"));
        } else {
            let mut install = unprivileged("mariadb-install-db", &folder);
            install.args([
                "--no-defaults",
                "--skip-test-db",
                "--auth-root-authentication-method=normal",
            ]);
            output(
                install
                    .args(storage_options(&folder))
                    .arg("--innodb-log-file-size=8M"),
            );
        }
        let mut mysql = Self {
            process: None,
            options: options.into(),
            port: Port::reserve(),
            folder,
        };
        mysql.restart();
        let setup = "CREATE DATABASE shop; CREATE USER admin@'%'; \
                     GRANT ALL ON *.* TO admin@'%' WITH GRANT OPTION; COMMIT";
        output(mysql.client().args(["-uroot", "-e", setup]));
        mysql
    }

    /// Sends SIGKILL if it runs, and starts it on the same port and files.
    pub fn restart(&mut self) {
        self.process = None;
        let mut command = server(&self.folder);
        command.args([
            "--bind-address=127.0.0.1",
            "--skip-name-resolve",
            "--loose-mysqlx=OFF",
        ]);
        command.args(["--loose-innodb-log-file-size=8M", "--max-connections=300"]);
        command.arg(format!("--port={}", self.port));
        command.arg(format!("--socket={}", self.socket().display()));
        command.args(self.options.split_whitespace());
        // Galera looks for its script there.
        let path = std::env::var("PATH").unwrap_or_default();
        command.env("PATH", format!("{}:{path}", self.folder.path().display()));
        let ready = "ready for connections";
        self.process = Some(Process::start(
            &mut command,
            &self.folder,
            ready,
            Signal::KILL,
        ));
    }

    /// Restarts it with other options.
    pub fn restart_with(&mut self, options: &str) {
        self.options = options.into();
        self.restart();
    }

    /// Stops it cleanly.
    pub fn shut_down(&mut self) {
        self.sql("SHUTDOWN");
        self.process.take().unwrap().wait();
    }

    /// Shuts it down, and returns a stopped copy with a port of its own.
    pub(crate) fn stop_and_copy(&mut self) -> Self {
        self.shut_down();
        let folder = Folder::unprivileged();
        output(
            unprivileged("cp", &folder)
                .arg("-R")
                .arg(self.file("data"))
                .arg("."),
        );
        Self {
            process: None,
            options: String::new(),
            port: Port::reserve(),
            folder,
        }
    }

    /// A path in its folder.
    pub(crate) fn file(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    /// Sends SIGKILL.
    pub fn kill(&mut self) {
        self.process = None;
    }

    /// Whether it is MariaDB, and not MySQL.
    pub fn is_mariadb(&self) -> bool {
        oracle_programs().is_none()
    }

    /// Makes it a read-only, asynchronous replica of what `primary` commits from now on.
    pub fn replicate_from(&self, primary: &Self) {
        let (show, change, source) = if self.is_mariadb() {
            ("SHOW MASTER STATUS", "CHANGE MASTER", "MASTER")
        } else {
            (
                "SHOW BINARY LOG STATUS",
                "CHANGE REPLICATION SOURCE",
                "SOURCE",
            )
        };
        let status = primary.sql(show);
        let mut status = status.split('\t');
        let file = status.next().unwrap();
        let position = status.next().unwrap();
        self.sql(&format!(
            "SET GLOBAL read_only = ON; {change} TO {source}_HOST='127.0.0.1', {source}_PORT={}, \
             {source}_USER='admin', {source}_LOG_FILE='{file}', {source}_LOG_POS={position}; START REPLICA",
            primary.port
        ));
    }

    fn client(&self) -> Command {
        let program = oracle_programs().map_or("mariadb".into(), |it| it.join("mysql"));
        let mut client = Command::new(program);
        client.args([
            "--no-defaults",
            "--batch",
            "--skip-column-names",
            "--default-character-set=utf8mb4",
        ]);
        client.arg("--socket").arg(self.socket());
        client
    }

    /// Its Unix socket.
    pub fn socket(&self) -> PathBuf {
        self.folder.join("socket")
    }

    /// Its port.
    pub fn port(&self) -> u16 {
        self.port.get()
    }

    /// The superuser's URL, with no options.
    pub fn url(&self) -> String {
        format!("mysql://admin@127.0.0.1:{}/shop", self.port)
    }

    /// What the client prints for these statements: bare rows, with tabs between columns.
    pub fn sql(&self, statements: &str) -> String {
        let statements = format!("SET autocommit = 1; {statements}");
        output(self.client().args(["-uroot", "shop", "-e", &statements]))
    }
}
