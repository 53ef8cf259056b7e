//! One redis-server.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::Signal;

use crate::process::{Folder, Port, Process, output, wait_until};

/// `redis-server` or `redis-cli`: from the folder `REDIS_BINDIR` if that is set, or else from the
/// `PATH`. Valkey installs its programs under these names too.
pub fn redis_program(name: &str) -> Command {
    let folder = std::env::var_os("REDIS_BINDIR").unwrap_or_default();
    Command::new(Path::new(&folder).join(name))
}

/// A redis-server, with no persistence unless its settings say so.
#[derive(Debug)]
pub struct Redis {
    process: Option<Process>,
    sentinel: bool,
    port: Port,
    folder: Folder,
}

impl Redis {
    /// Starts one. `settings` are lines of redis.conf.
    pub fn start(settings: &str) -> Self {
        Self::launch(
            &format!("save \"\"\nrepl-diskless-sync-delay 0\n{settings}"),
            false,
        )
    }

    /// Starts one that fsyncs every write.
    pub fn durable() -> Self {
        Self::start("appendonly yes\nappendfsync always")
    }

    pub(crate) fn launch(settings: &str, sentinel: bool) -> Self {
        Self::launch_on(Port::reserve(), settings, sentinel)
    }

    pub(crate) fn launch_on(port: Port, settings: &str, sentinel: bool) -> Self {
        let folder = Folder::new();
        let config = format!("bind 127.0.0.1\nport {port}\n{settings}\n");
        fs::write(folder.join("redis.conf"), config).unwrap();
        let mut redis = Self {
            process: None,
            sentinel,
            port,
            folder,
        };
        redis.restart();
        redis
    }

    /// Sends SIGKILL.
    pub fn kill(&mut self) {
        self.process = None;
    }

    /// Whether it has not been killed.
    pub fn is_running(&self) -> bool {
        self.process.is_some()
    }

    /// Sends SIGSTOP. It keeps its connections and accepts new ones, but answers nothing.
    pub fn freeze(&self) {
        self.process.as_ref().unwrap().signal(Signal::STOP);
    }

    /// Sends SIGCONT.
    pub fn thaw(&self) {
        self.process.as_ref().unwrap().signal(Signal::CONT);
    }

    /// Kills it if it runs, and starts it on the same port and files.
    pub fn restart(&mut self) {
        self.kill();
        let mut command = redis_program("redis-server");
        command
            .current_dir(self.folder.path())
            .arg(self.file("redis.conf"));
        let ready = if self.sentinel {
            command.arg("--sentinel");
            "+monitor"
        } else {
            "Ready to accept connections"
        };
        self.process = Some(Process::start(
            &mut command,
            &self.folder,
            ready,
            Signal::KILL,
        ));
    }

    /// Its port.
    pub fn port(&self) -> u16 {
        self.port.get()
    }

    /// Its URL, with no options.
    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    /// A path in its folder.
    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    fn client(&self) -> Command {
        let mut client = redis_program("redis-cli");
        client.args(["-h", "127.0.0.1", "-p", &self.port.to_string()]);
        client.current_dir(self.folder.path());
        client
    }

    /// What redis-cli prints for these arguments, which are split at spaces.
    pub fn cli(&self, arguments: &str) -> String {
        self.cli_with(&Vec::from_iter(arguments.split(' ')))
    }

    /// What redis-cli prints for these arguments.
    pub fn cli_with(&self, arguments: &[&str]) -> String {
        output(self.client().arg("-e").args(arguments))
    }

    /// As `cli`, but the reply may be an error.
    pub fn reply(&self, arguments: &str) -> String {
        output(self.client().args(arguments.split(' ')))
    }

    /// Runs the commands in a file.
    pub fn load(&self, file: &Path) {
        output(self.client().arg("-e").stdin(File::open(file).unwrap()));
    }

    /// Waits until this replica has all that `primary` has now.
    pub fn catch_up(&self, primary: &Self) {
        let offset = |redis: &Self| redis.info("master_repl_offset").parse::<u64>().unwrap();
        let wanted = offset(primary);
        wait_until("the replica has caught up", || {
            self.info("master_link_status") == "up" && offset(self) >= wanted
        });
    }

    /// Cuts this replica off from its primary, but not from clients or sentinels.
    pub fn lag(&self) {
        self.cli("CONFIG SET masterauth wrong");
        self.cli("CLIENT KILL TYPE master");
    }

    /// One field of INFO, or nothing.
    pub fn info(&self, field: &str) -> String {
        let (info, start) = (self.cli("INFO"), format!("{field}:"));
        let value = info.lines().find_map(|line| line.strip_prefix(&start));
        value.unwrap_or_default().trim().into()
    }
}
