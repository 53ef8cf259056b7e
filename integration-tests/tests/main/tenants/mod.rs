//! A counter for each tenant: deploying it, watching it, and moving to it.

mod bridge;
mod deploying;
mod moving;
