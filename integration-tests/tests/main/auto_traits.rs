//! A new private field can take an auto trait from a public type, and so break a program.

use std::panic::{RefUnwindSafe, UnwindSafe};

use id_store_postgres::PostgresStore;
use id_store_redis::RedisStore;

const fn crosses_threads_and_catch_unwind<T: Send + Sync + UnwindSafe + RefUnwindSafe>() {}

// The compiler checks these.
const _: () = crosses_threads_and_catch_unwind::<PostgresStore>();
const _: () = crosses_threads_and_catch_unwind::<RedisStore>();
