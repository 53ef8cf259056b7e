//! PostgreSQL, its standby, and PgBouncer.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use rustix::process::Signal;

use crate::process::{Folder, Port, Process, hand_over, output, signal, unprivileged, wait_until};

/// The folder `POSTGRES_BINDIR` if that is set, or else the one that `pg_config` names.
static PROGRAMS: LazyLock<PathBuf> = LazyLock::new(|| {
    let installed = || output(Command::new("pg_config").arg("--bindir")).into();
    std::env::var_os("POSTGRES_BINDIR").map_or_else(installed, PathBuf::from)
});

/// One of PostgreSQL's programs, such as `psql`.
pub fn postgres_program(name: &str) -> Command {
    Command::new(PROGRAMS.join(name))
}

/// A PostgreSQL server. The superuser `admin` needs no password; every other role does.
#[derive(Debug)]
pub struct Postgres {
    process: Option<Process>,
    port: Port,
    folder: Folder,
}

impl Postgres {
    /// Starts one. `settings` are lines of postgresql.conf.
    pub fn start(settings: &str) -> Self {
        Self::with_files(settings, &[])
    }

    /// Also puts files, each a name and its text, in the data folder.
    pub fn with_files(settings: &str, files: &[(&str, &str)]) -> Self {
        let folder = Folder::unprivileged();
        let mut initdb = unprivileged(PROGRAMS.join("initdb"), &folder);
        output(initdb.args([
            "-D",
            "data",
            "-U",
            "admin",
            "-E",
            "UTF8",
            "-A",
            "trust",
            "--no-sync",
        ]));
        let access = "host all,replication admin 127.0.0.1/32 trust\n\
                      host all all 127.0.0.1/32 scram-sha-256\n";
        let settings = format!(
            "listen_addresses = '127.0.0.1'\nunix_socket_directories = ''\n\
             dynamic_shared_memory_type = mmap\nshared_buffers = 32MB\nmax_connections = 200\n\
             {settings}\n"
        );
        let ours = [("pg_hba.conf", access), ("postgresql.conf", &settings)];
        for (name, text) in ours.iter().chain(files) {
            let path = folder.join("data").join(name);
            fs::write(&path, text).unwrap();
            fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
            hand_over(&path);
        }
        Self::launch(folder)
    }

    /// Starts an asynchronous standby of this server.
    pub fn standby(&self) -> Self {
        let folder = Folder::unprivileged();
        let mut backup = unprivileged(PROGRAMS.join("pg_basebackup"), &folder);
        output(backup.args([
            "-D",
            "data",
            "-R",
            "-c",
            "fast",
            "--no-sync",
            "-d",
            &self.url(),
        ]));
        Self::launch(folder)
    }

    fn launch(folder: Folder) -> Self {
        let mut postgres = Self {
            process: None,
            port: Port::reserve(),
            folder,
        };
        postgres.restart();
        postgres
    }

    /// Sends SIGKILL to the server and to the processes that it has started.
    pub fn kill(&mut self) {
        if let Some(process) = self.process.take() {
            let children =
                self.sql("SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()");
            process.kill();
            for pid in children.lines() {
                signal(pid.parse().unwrap(), Signal::KILL);
            }
        }
    }

    /// Kills it if it runs, and starts it on the same port and files.
    pub fn restart(&mut self) {
        self.kill();
        let mut command = unprivileged(PROGRAMS.join("postgres"), &self.folder);
        command.args(["-D", "data", "-p", &self.port.to_string()]);
        // SIGQUIT stops it at once, but lets it free its shared memory.
        let ready = "database system is ready to accept";
        self.process = Some(Process::start(
            &mut command,
            &self.folder,
            ready,
            Signal::QUIT,
        ));
    }

    /// Changes a setting, and waits until new connections have it.
    pub fn set(&self, setting: &str, value: &str) {
        self.sql(&format!("ALTER SYSTEM SET {setting} = '{value}'"));
        self.sql("SELECT pg_reload_conf()");
        wait_until("the setting is loaded", || {
            self.sql(&format!("SHOW {setting}")) == value
        });
    }

    /// Runs a client program, such as `pg_dump`, on the database `postgres` as the superuser.
    pub fn client(&self, program: &str, arguments: &[&str]) -> String {
        output(
            Command::new(PROGRAMS.join(program))
                .args(["-d", &self.url()])
                .args(arguments),
        )
    }

    /// What the server has logged since it was last started.
    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.join("server.log")).unwrap()
    }

    /// Its port.
    pub fn port(&self) -> u16 {
        self.port.get()
    }

    /// The superuser's URL, with no options.
    pub fn url(&self) -> String {
        format!("postgres://admin@127.0.0.1:{}/postgres", self.port)
    }

    /// What psql prints for these statements: bare rows, with `|` between columns.
    pub fn sql(&self, statements: &str) -> String {
        self.client("psql", &["-XqAt", "-c", statements])
    }
}

/// PgBouncer in transaction mode, with a few server connections for all its clients.
#[derive(Debug)]
pub struct PgBouncer {
    _process: Process,
    port: Port,
    _folder: Folder,
}

impl PgBouncer {
    /// Starts one in front of `postgres`.
    pub fn start(postgres: &Postgres) -> Self {
        Self::in_front_of(postgres.port(), "")
    }

    /// Starts one in front of a port. `settings` are further lines of its file.
    pub fn in_front_of(server_port: u16, settings: &str) -> Self {
        let (port, folder) = (Port::reserve(), Folder::unprivileged());
        let config = format!(
            "[databases]\npostgres = host=127.0.0.1 port={server_port}\n\
             ids = host=127.0.0.1 port={server_port} dbname=postgres\n\
             [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n\
             auth_type = scram-sha-256\nauth_file = users.txt\npool_mode = transaction\n\
             default_pool_size = 4\nmax_client_conn = 300\nserver_round_robin = 1\n{settings}\n"
        );
        for (name, text) in [
            ("pgbouncer.ini", &*config),
            ("users.txt", "\"admin\" \"bounce\"\n"),
        ] {
            fs::write(folder.join(name), text).unwrap();
            hand_over(&folder.join(name));
        }
        // Debian keeps it in a folder that only root has on its PATH.
        let debian = Some("/usr/sbin/pgbouncer").filter(|it| Path::new(it).exists());
        let mut command = unprivileged(debian.unwrap_or("pgbouncer"), &folder);
        command.arg("pgbouncer.ini");
        Self {
            _process: Process::start(&mut command, &folder, "process up", Signal::KILL),
            port,
            _folder: folder,
        }
    }

    /// The URL, with no options.
    pub fn url(&self) -> String {
        format!("postgres://admin:bounce@127.0.0.1:{}/postgres", self.port)
    }

    /// The URL of a second pool, on the same database.
    pub fn second_pool_url(&self) -> String {
        format!("postgres://admin:bounce@127.0.0.1:{}/ids", self.port)
    }
}
