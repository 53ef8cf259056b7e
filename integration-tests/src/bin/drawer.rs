//! A process that prints the IDs it draws, one a line, for tests to start and to kill.

use std::sync::Arc;
use std::time::Duration;

use clap::{Parser, ValueEnum};
use id_core::store::{Get, List, Page, Record, Reply, Swap, async_trait};
use id_core::{
    Alteration, Durability, HiLo, HiLoConfig, HiSource, Keyed, Refill, Result, Sequence,
    SequenceConfig, Snowflake, SnowflakeConfig,
};
use rustix::process::{Signal, getpid, kill_process};

#[derive(Parser)]
struct Args {
    url: String,
    /// Also the counter's name.
    job: Job,
    #[arg(long, default_value_t = u64::MAX)]
    count: u64,
    /// A fixed refill, or a sequence's cache.
    #[arg(long)]
    block: Option<u64>,
    #[arg(long)]
    layout: Option<id_core::Layout>,
    #[arg(long, default_value_t = 0)]
    pause_ms: u64,
    /// Reports errors and draws again.
    #[arg(long)]
    keep_going: bool,
    /// Ends by SIGKILL.
    #[arg(long)]
    crash: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Job {
    Hilo,
    Sequence,
    Snowflake,
    /// A thousand sequences at once. It prints `key * 2^32 + value`, `count` times for each.
    Tenants,
    /// Sets the sequence's increment to 10, and is killed after the first write.
    HalfAlter,
}

const TIMEOUT: Duration = Duration::from_secs(60);

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let args = Args::parse();
    let store = integration_tests::connect_any(&args.url).await?;
    match args.job {
        Job::Hilo => {
            let refill = args.block.map_or(Refill::adaptive(), Refill::fixed);
            let config = HiLoConfig::new("hilo")
                .refill(refill)
                .create_if_missing(true);
            let hilo = HiLo::open(store, config.timeout(TIMEOUT)).await?;
            print(&args, async || hilo.next_id().await).await
        }
        Job::Sequence => {
            let config = SequenceConfig::new("sequence").cache(args.block.unwrap_or(1));
            let sequence = Sequence::open(store, config.create_if_missing(true)).await?;
            print(&args, async || sequence.next_value().await).await
        }
        Job::Snowflake => {
            let config = SnowflakeConfig::new("snowflake").layout(args.layout.unwrap_or_default());
            let snowflake = Snowflake::open(store, config.create_if_missing(true)).await?;
            print(&args, async || snowflake.next_id().await).await?;
            snowflake.close().await
        }
        Job::Tenants => {
            let config = SequenceConfig::new("tenants").create_if_missing(true);
            let numbers = Keyed::new(store, config.timeout(TIMEOUT));
            let draw = async |key: i64| {
                let value = numbers.get(&key.to_string()).await?.next_value().await?;
                Ok((key << 32) + value)
            };
            let tenants = (0..1000).map(|key| print(&args, async move || draw(key).await));
            futures_util::future::try_join_all(tenants).await.map(drop)
        }
        Job::HalfAlter => {
            let sequence = Sequence::open(CrashAfterSwap(store), "sequence").await?;
            sequence.alter(Alteration::new().increment(10)).await
        }
    }
}

async fn print(args: &Args, draw: impl AsyncFn() -> Result<i64>) -> Result<()> {
    for _ in 0..args.count {
        match draw().await {
            Ok(id) => println!("{id}"),
            Err(error) if args.keep_going => eprintln!("{error}"),
            Err(error) => return Err(error),
        }
        if args.pause_ms > 0 {
            tokio::time::sleep(Duration::from_millis(args.pause_ms)).await;
        }
    }
    if args.crash {
        crash();
    }
    Ok(())
}

fn crash() -> ! {
    kill_process(getpid(), Signal::KILL).unwrap();
    unreachable!("SIGKILL cannot be ignored")
}

struct CrashAfterSwap(Arc<dyn HiSource>);

#[async_trait]
impl HiSource for CrashAfterSwap {
    async fn get(&self, request: Get) -> Result<Reply<Option<Record>>> {
        self.0.get(request).await
    }

    async fn swap(&self, request: Swap) -> Result<Reply<bool>> {
        self.0.swap(request).await?;
        crash()
    }

    async fn list(&self, request: List) -> Result<Page> {
        self.0.list(request).await
    }

    fn durability(&self) -> Durability {
        self.0.durability()
    }
}
