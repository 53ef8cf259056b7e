//! Giving a driver's crate a store type of its own.

/// Makes `struct Name(SqlStore)` a [`HiSource`](id_core::HiSource), with the methods that make
/// [sources](crate::Source). The crate must depend on `id-core`.
#[macro_export]
macro_rules! wrap_sql_store {
    ($store:ident) => {
        const _: () = {
            use ::id_core::store::{
                Finding, Get, List, Page, Record, Reply, Reserve, Reserved, Swap,
            };
            use ::id_core::{Durability, HiSource, Result};
            use $crate::Source;

            impl $store {
                /// The sequence behind a `serial` or identity column, for
                /// [`ExternalIds`](id_core::ExternalIds). PostgreSQL only.
                pub fn column(
                    &self,
                    table: impl Into<String>,
                    column: impl Into<String>,
                ) -> Source {
                    self.0.column(table, column)
                }

                /// A sequence by its name, for [`ExternalIds`](id_core::ExternalIds). It needs
                /// [`keys`](Source::keys). PostgreSQL only.
                pub fn sequence(&self, name: impl Into<String>) -> Source {
                    self.0.sequence(name)
                }

                /// A counter in a table's only row, or in the [`row`](Source::row) that you name, for
                /// [`ExternalIds`](id_core::ExternalIds). It needs [`keys`](Source::keys).
                pub fn table(&self, table: impl Into<String>, column: impl Into<String>) -> Source {
                    self.0.table(table, column)
                }
            }

            #[::id_core::store::async_trait]
            impl HiSource for $store {
                async fn get(&self, request: Get) -> Result<Reply<Option<Record>>> {
                    self.0.get(request).await
                }
                async fn swap(&self, request: Swap) -> Result<Reply<bool>> {
                    self.0.swap(request).await
                }
                async fn list(&self, request: List) -> Result<Page> {
                    self.0.list(request).await
                }
                fn durability(&self) -> Durability {
                    self.0.durability()
                }
                // Written out, so that the future of every reservation is not boxed a second time.
                fn reserve<'store: 'call, 'call>(
                    &'store self,
                    request: Reserve,
                ) -> ::std::pin::Pin<
                    Box<dyn ::std::future::Future<Output = Result<Reply<Reserved>>> + Send + 'call>,
                > {
                    self.0.reserve(request)
                }
                async fn audit(&self) -> Result<Vec<Finding>> {
                    self.0.audit().await
                }
                async fn check_creation(&self) -> Result<()> {
                    self.0.check_creation().await
                }
            }
        };
    };
}
