//! What a trusted sqlx store does to its application's logs. Each case needs a process of its own.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::thread;

use integration_tests::{Postgres, wait_until};

struct Application(Child);

impl Application {
    fn start(mut command: Command) -> Self {
        Self(
            command
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()
                .unwrap(),
        )
    }

    /// What it prints until it has drawn once more.
    fn draw(&mut self) -> String {
        writeln!(self.0.stdin.as_mut().unwrap()).unwrap();
        let mut output = BufReader::new(self.0.stdout.as_mut().unwrap());
        let mut printed = String::new();
        while !printed.contains("drew ") {
            assert_ne!(output.read_line(&mut printed).unwrap(), 0, "{printed}");
        }
        printed
    }
}

impl Drop for Application {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Makes commits wait for a standby that does not exist, and cancels those waits during one draw.
fn draw_with_cancelled_waits(postgres: &Postgres, application: &mut Application) -> String {
    postgres.set("synchronous_standby_names", "absent");
    let cancel =
        "SELECT count(pg_cancel_backend(pid)) FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
    thread::scope(|threads| {
        let draw = threads.spawn(|| application.draw());
        wait_until("the draw ends", || {
            postgres.sql(cancel);
            draw.is_finished()
        });
        draw.join().unwrap()
    })
}

#[test]
fn logs_go_on_until_a_synchronous_standby_is_configured() {
    let postgres = Postgres::start("");
    let mut command = Command::new(env!("CARGO_BIN_EXE_log-app"));
    command.arg(postgres.url());
    let mut application = Application::start(command);
    assert_eq!(
        application.draw(),
        "logged the application's event\ndrew Ok(1)\n"
    );

    let printed = draw_with_cancelled_waits(&postgres, &mut application);
    assert_eq!(
        printed.matches("no events to `log`").count(),
        1,
        "{printed}"
    );
    assert!(
        printed.contains("drew Err") && printed.contains("cancelled"),
        "{printed}"
    );
}

/// The feature would silence the whole workspace, so this one is built apart.
#[test]
fn with_warnings_compiled_out_a_synchronous_standby_is_refused_unless_accepted() {
    let target = concat!(env!("CARGO_TARGET_TMPDIR"), "/without-warnings");
    let mut build = Command::new(env!("CARGO"));
    build.args([
        "build",
        "--quiet",
        "--offline",
        "--package=log-app",
        "--target-dir",
        target,
    ]);
    assert!(
        build
            .arg("--features=tracing/max_level_error")
            .status()
            .unwrap()
            .success()
    );

    let postgres = Postgres::start("");
    let start = |arguments: &[&str]| {
        let mut command = Command::new(format!("{target}/debug/log-app"));
        command.arg(postgres.url()).args(arguments);
        let mut application = Application::start(command);
        assert!(application.draw().contains("drew Ok"));
        application
    };
    let mut careful = start(&[]);
    let mut daring = start(&["accept-risk"]);
    let printed = draw_with_cancelled_waits(&postgres, &mut careful);
    assert!(
        printed.contains("max_level") && printed.contains("Refused"),
        "{printed}"
    );
    assert!(draw_with_cancelled_waits(&postgres, &mut daring).contains("drew Ok"));
}
