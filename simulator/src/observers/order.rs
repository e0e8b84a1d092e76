//! Which accesses are ordered by a chain of atomics, as in the memory model of PTX.
//!
//! Atomics acquire and release by default, so a kernel can have a chain through every program, which
//! vector clocks would pay for at each link. Here a link only adds a node to a graph. A program walks
//! back through that when it meets another's access, and no further than to the time of that access.

use std::collections::BinaryHeap;

use rustc_hash::{FxHashMap, FxHashSet};

/// An index into [`Order`]. It is also a time: all that came before a node has a lower one.
pub type Node = u32;

#[derive(Default)]
pub struct Order(Vec<Link>);

struct Link {
    /// The program whose accesses up to here it releases.
    releaser: Option<u32>,
    earlier: [Option<Node>; 2],
}

/// What one program has acquired.
#[derive(Default)]
pub struct Acquired {
    latest: Option<Node>,
    /// It has these too, but has not looked at them yet.
    frontier: BinaryHeap<Node>,
    visited: FxHashSet<Node>,
    /// The last release of each program that it has seen.
    releases: FxHashMap<u32, Node>,
}

impl Order {
    pub fn now(&self) -> Node {
        self.0.len() as Node
    }

    /// Adds a program to the chain of releases on a cell, and gives the new chain.
    pub fn release(&mut self, program: u32, acquired: &Acquired, chain: Option<Node>) -> Node {
        self.link(Some(program), [acquired.latest, chain])
    }

    pub fn acquire(&mut self, acquired: &mut Acquired, chain: Node) {
        // A program that waits finds the same chain each time.
        if acquired.latest.is_none_or(|latest| self.0[latest as usize].earlier[1] != Some(chain)) {
            acquired.latest = Some(self.link(None, [acquired.latest, Some(chain)]));
            acquired.frontier.push(chain);
        }
    }

    /// Whether what `program` did at `time` comes before all that the acquirer does from now on.
    pub fn is_acquired(&self, acquired: &mut Acquired, program: u32, time: Node) -> bool {
        while acquired.releases.get(&program).is_none_or(|&release| release < time) {
            let Some(&node) = acquired.frontier.peek().filter(|&&node| node >= time) else {
                return false;
            };
            acquired.frontier.pop();
            if acquired.visited.insert(node) {
                let Link { releaser, earlier } = &self.0[node as usize];
                acquired.frontier.extend(earlier.iter().flatten());
                if let Some(releaser) = *releaser {
                    let last = acquired.releases.entry(releaser).or_default();
                    *last = node.max(*last);
                }
            }
        }
        true
    }

    fn link(&mut self, releaser: Option<u32>, earlier: [Option<Node>; 2]) -> Node {
        self.0.push(Link { releaser, earlier });
        self.now() - 1
    }
}
