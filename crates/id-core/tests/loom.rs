//! Interleavings of the block switch, on the library's own source files.

mod atomic {
    pub use loom::sync::atomic::*;
}
// The included files import from these paths.
mod draw {
    pub(crate) use crate::window::{TicketRange, Window};
}
#[expect(dead_code, reason = "the models use only the switch")]
#[path = "../src/refill/held.rs"]
mod held;
#[path = "../src/model/run.rs"]
mod model;
#[expect(dead_code, reason = "the models check no clock")]
#[path = "../src/draw/window.rs"]
mod window;

use loom::sync::{Arc, Mutex};
use loom::thread;

use held::{Block, HeldBlocks, Scale};
use model::Run;
use window::Window;

/// Position `p` stands for `p * step`.
#[derive(Clone, Copy, PartialEq)]
struct Step(i64);

impl Scale for Step {
    fn run(&self, position: i64) -> Run {
        Run {
            first: position * self.0,
            step: self.0,
            len: u64::MAX,
        }
    }
}

/// The two paths of a draw, as the refill engine joins them.
struct Handle {
    window: Window,
    held_blocks: Mutex<HeldBlocks<Step>>,
}

impl Handle {
    fn fast(&self) -> Option<i64> {
        self.window.draw()
    }

    fn slow(&self) -> Option<i64> {
        self.held_blocks
            .lock()
            .unwrap()
            .next(&self.window, |held| held)
    }

    fn next(&self) -> Option<i64> {
        self.fast().or_else(|| self.slow())
    }

    fn range(&self, count: u64) -> Vec<i64> {
        let block = self
            .held_blocks
            .lock()
            .unwrap()
            .take(&self.window, count, count);
        block.into_iter().flat_map(values).collect()
    }
}

fn block(from: i64, to: i64, step: i64) -> Block<Step> {
    let scale = Step(step);
    Block { from, to, scale }
}

fn values(block: Block<Step>) -> impl Iterator<Item = i64> {
    (block.from + 1..=block.to).map(move |position| position * block.scale.0)
}

type Caller = fn(&Handle) -> Vec<i64>;

/// Opens a window on the first block, races two callers, and then draws all that is left.
fn check(blocks: [Block<Step>; 2], ours: Caller, theirs: Caller) {
    let mut model = loom::model::Builder::new();
    // Unbounded, these models take minutes. LOOM_MAX_PREEMPTIONS raises the bound.
    model.preemption_bound.get_or_insert(3);
    model.check(move || {
        let mut held_blocks = HeldBlocks::new();
        blocks.into_iter().for_each(|block| held_blocks.push(block));
        let handle = Arc::new(Handle {
            window: Window::default(),
            held_blocks: Mutex::new(held_blocks),
        });
        let first = handle.slow().unwrap();

        let shared = handle.clone();
        let other = thread::spawn(move || theirs(&shared));
        let callers = [ours(&handle), other.join().unwrap()];
        let rest: Vec<i64> = std::iter::from_fn(|| handle.next()).collect();

        let mut all = [&[first][..], &callers.concat(), &rest].concat();
        all.sort_unstable();
        assert!(all.is_sorted_by(|a, b| a < b), "duplicate in {all:?}");
        let granted: Vec<i64> = blocks.into_iter().flat_map(values).collect();
        let stray = all.iter().find(|value| !granted.contains(value));
        assert_eq!(stray, None, "a value was never granted");
        for drawn in callers {
            let drawn = [drawn, rest.clone()].concat();
            assert!(drawn.is_sorted(), "out of order: {drawn:?}");
        }
    });
}

fn two_draws(handle: &Handle) -> Vec<i64> {
    (0..2).filter_map(|_| handle.next()).collect()
}

fn two_fast_draws(handle: &Handle) -> Vec<i64> {
    (0..2).filter_map(|_| handle.fast()).collect()
}

#[test]
fn two_callers_cross_the_end_of_a_block() {
    check([block(0, 2, 1), block(10, 13, 1)], two_draws, two_draws);
}

#[test]
fn a_range_takes_back_what_is_offered() {
    let blocks = [block(0, 4, 1), block(10, 13, 1)];
    check(blocks, |handle| handle.range(2), two_fast_draws);
}

#[test]
fn a_draw_never_mixes_two_windows() {
    let switch: Caller = |handle| {
        let mut drawn = handle.range(3);
        drawn.extend(handle.slow());
        drawn
    };
    check([block(0, 3, 1), block(10, 16, 7)], switch, two_fast_draws);
}
