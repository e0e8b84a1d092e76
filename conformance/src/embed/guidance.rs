//! Giving some turns of a run to a [`Search`], once its kernel has turned out to run in the simulator.
//!
//! Each case of a search follows from the ones before it. So the first part of a run has them all, and
//! they are the same for any number of jobs.

use std::cell::RefCell;

use crate::embed::simulation::Observed;
use crate::memory::panics::lock;
use crate::rowwise::batch::Batch;
use crate::rowwise::planner::Planner;
use crate::rowwise::search::{Search, Variation};

pub struct Guidance<'a> {
    planner: &'a Planner,
    observed: &'a RefCell<Observed>,
    /// `None` in any other part.
    search: Option<Search<'a>>,
    turns: Vec<u64>,
    /// How many of those have gone by.
    used: usize,
    /// Of the case at hand, if that is the search's.
    at_hand: Option<Option<Variation>>,
}

impl<'a> Guidance<'a> {
    /// Only the first part has a seed.
    pub fn new(planner: &'a Planner, observed: &'a RefCell<Observed>, seed: Option<u64>) -> Self {
        lock(&planner.outlines).clear();
        let (search, turns) =
            (seed.map(|it| Search::new(planner, it)), planner.schedule.search_turns());
        Self { planner, observed, search, turns, used: 0, at_hand: None }
    }

    pub fn has_leads(&self) -> bool {
        self.search.as_ref().is_some_and(Search::has_leads)
    }

    /// Whether this turn is the search's, and so is not to be run in its place.
    pub fn takes(&self, turn: u64) -> bool {
        self.observed.borrow().is_simulated && self.turns.binary_search(&turn).is_ok()
    }

    /// Outlines the case of the search's next turn, unless that lies further on.
    pub fn claim(&mut self, up_to: u64) -> Option<u64> {
        let (search, mut observed) = (self.search.as_mut()?, self.observed.borrow_mut());
        if !observed.is_simulated {
            self.used = self.turns.partition_point(|&turn| turn <= up_to);
        }
        let turn = self.turns.get(self.used).copied().filter(|&turn| turn <= up_to)?;
        let (outline, variation) = search.next(turn);
        lock(&self.planner.outlines).insert(turn, outline);
        (self.used, self.at_hand, observed.wants_reach) = (self.used + 1, Some(variation), true);
        Some(turn)
    }

    /// The case at hand is not run now, but may be later.
    pub fn postpone(&mut self) {
        if let (Some(search), Some(Some(variation))) = (&mut self.search, self.at_hand) {
            search.postpone(variation);
        }
        self.close_case(None);
    }

    /// With its batch, if it was run.
    pub fn close_case(&mut self, batch: Option<&Batch>) {
        let mut observed = self.observed.borrow_mut();
        observed.wants_reach = false;
        let case = (&mut self.search, self.at_hand.take(), batch, observed.reach.take());
        if let (Some(search), Some(variation), Some(batch), Some(reach)) = case {
            search.record(batch, variation, reach);
        }
    }
}
