//! A counter for each tenant: deploying it, watching it, and moving to it.

mod bridge;
mod deploying;
mod moving;

/// The page's blocks of code in this language.
fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let blocks = page.split("```");
    blocks
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .collect()
}
