//! Finds two accesses to a cell that nothing orders.
//!
//! Each cell has a history of its latest accesses of each kind. The cells of a tile mostly have the
//! same one, so histories are shared, and a new access is judged once for each history that it meets.
//!
//! A store of the bits that a cell already holds changes nothing, and so is judged much as a load.

use std::num::NonZeroU32;
use std::ops::Range;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use crate::kernel::instruction::{Ordering, Site};
use crate::observers::order::{Acquired, Node, Order};
use crate::observers::shadow::{Note, Shadow};
use crate::tile::lanewise::count_passing;

/// A warp takes up to this many neighbouring lanes at a time, and its loads and stores keep their order.
const LANES_OF_A_WARP: u32 = 256;

/// One instruction of one program, at one time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Event {
    pub program: u32,
    pub site: Site,
    pub is_write: bool,
    /// `None` unless it is atomic.
    pub ordering: Option<Ordering>,
    /// How many barriers its program had passed.
    pub barriers: u32,
    /// And how many reductions, scans and products, for which every lane must have loaded its operands.
    pub exchanges: u32,
    pub time: Node,
}

pub struct Race {
    pub earlier: Event,
    pub address: usize,
}

/// An index into [`Races::events`], plus 1.
type EventId = NonZeroU32;

/// The latest of some events, and the latest by another program. Whoever comes next differs from at
/// least one of the two.
type Latest = [Option<EventId>; 2];

/// Since the last plain store that changed the cell.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct History {
    store: Option<EventId>,
    loads: Latest,
    /// Plain stores of the same bits.
    rewrites: Latest,
    atomic_changes: Latest,
    atomic_reads: Latest,
    last_write: Option<EventId>,
    /// The chain of releases that an atomic can acquire.
    chain: Option<Node>,
}

pub struct Races {
    /// For each storage that the kernel can write to.
    shadows: Vec<Option<Shadow>>,
    judge: Judge,
}

struct Judge {
    events: IndexSet<Event, FxBuildHasher>,
    histories: IndexSet<History, FxBuildHasher>,
    order: Order,
}

/// One event, as it goes from cell to cell.
pub struct Visit<'v> {
    races: &'v mut Races,
    acquired: &'v mut Acquired,
    event: Event,
    /// What last became of a cell that it did not change, and of one that it did.
    recent: [Verdict; 2],
}

#[derive(Clone, Copy)]
struct Verdict {
    before: u32,
    after: u32,
    /// The program's own store, which a load may follow only in the same lane.
    unfenced_store: Option<EventId>,
    /// The program's own load, which a change may follow only in the same warp.
    unfenced_load: Option<EventId>,
}

impl Races {
    pub fn new() -> Self {
        let (events, order) = Default::default();
        Self {
            shadows: Vec::new(),
            judge: Judge { events, histories: IndexSet::from_iter([History::default()]), order },
        }
    }

    /// Starts to watch a storage in cells of `granule` bytes, if it is given.
    pub fn watch(&mut self, storage: usize, granule: Option<usize>) {
        self.shadows.resize_with(self.shadows.len().max(storage + 1), || None);
        self.shadows[storage] = granule.map(Shadow::new);
    }

    pub fn is_watched(&self, storage: usize) -> bool {
        self.shadows[storage].is_some()
    }

    pub fn now(&self) -> Node {
        self.judge.order.now()
    }

    pub fn visit<'v>(&'v mut self, event: Event, acquired: &'v mut Acquired) -> Visit<'v> {
        let recent =
            [Verdict { before: u32::MAX, after: 0, unfenced_store: None, unfenced_load: None }; 2];
        Visit { races: self, acquired, event, recent }
    }

    pub fn last_write(&self, address: usize) -> Option<Event> {
        let mut notes = self.shadows.iter().flatten().filter_map(|shadow| shadow.get(address));
        notes
            .find_map(|note| self.judge.histories[note.history as usize].last_write)
            .map(|id| self.judge.event(id))
    }
}

impl Visit<'_> {
    /// Neighbouring lanes, from `first_lane` on, touch these bytes. Each has 2^`width_bits` of them.
    #[inline]
    pub fn touch(
        &mut self,
        storage: usize,
        Range { start, end }: Range<usize>,
        (first_lane, width_bits): (u32, u32),
        is_change: bool,
    ) -> Result<(), Race> {
        let Races { shadows, judge } = self.races;
        let Some(shadow) = &mut shadows[storage] else { return Ok(()) };
        let (verdict, granule_bits) =
            (&mut self.recent[usize::from(is_change)], shadow.granule_bits());
        let notes_lane = (is_change || !self.event.is_write) && self.event.ordering.is_none();
        let lane = first_lane.wrapping_sub((start >> width_bits) as u32);
        let mut address = start;
        while address < end {
            let notes = shadow.notes(address, end);
            let old = notes[0];
            if old.history != verdict.before {
                let judged = judge.judge(old.history, self.event, is_change, self.acquired);
                *verdict = judged.map_err(|earlier| Race { earlier, address })?;
            }
            if let Some(store) = verdict.unfenced_store.filter(|_| old.lane != lane) {
                return Err(Race { earlier: judge.event(store), address });
            }
            let count = count_passing(notes.len(), |at| notes[at] == old);
            if let Some(load) = verdict.unfenced_load.filter(|_| old.lane != lane) {
                let mut cells = (0..count).map(|at| address + (at << granule_bits));
                let is_far = |cell: &usize| {
                    are_in_two_warps(
                        [old.lane, lane].map(|it| it.wrapping_add((cell >> width_bits) as u32)),
                    )
                };
                if let Some(address) = cells.find(is_far) {
                    return Err(Race { earlier: judge.event(load), address });
                }
            }
            notes[..count].fill(Note {
                history: verdict.after,
                lane: if notes_lane { lane } else { old.lane },
            });
            address += count << granule_bits;
        }
        Ok(())
    }
}

/// Of tiles of different sizes, nothing is known.
fn are_in_two_warps([a, b]: [u32; 2]) -> bool {
    a.leading_zeros() == b.leading_zeros() && a / LANES_OF_A_WARP != b / LANES_OF_A_WARP
}

impl Judge {
    fn event(&self, id: EventId) -> Event {
        self.events[id.get() as usize - 1]
    }

    /// The error is the event that this one races with.
    fn judge(
        &mut self,
        before: u32,
        event: Event,
        is_change: bool,
        acquired: &mut Acquired,
    ) -> Result<Verdict, Event> {
        let old = self.histories[before as usize];
        let mut is_ordered = |id: &EventId| {
            let earlier = self.event(*id);
            earlier.program == event.program
                || self.order.is_acquired(acquired, earlier.program, earlier.time)
        };
        // Whoever has stored these bits itself, or follows one who has, reads them in any order.
        let store =
            old.store.filter(|_| is_change || !old.rewrites.iter().flatten().any(&mut is_ordered));
        let none = [None; 2];
        let rivals = match (event.ordering, is_change) {
            (None, true) => {
                [[store, None], old.loads, old.rewrites, old.atomic_changes, old.atomic_reads]
            }
            (None, false) => {
                [[store.filter(|_| !event.is_write), None], old.atomic_changes, none, none, none]
            }
            (Some(_), true) => [[store, None], old.loads, old.rewrites, none, none],
            (Some(_), false) => [[store, None], none, none, none, none],
        };
        if let Some(&rival) = rivals.as_flattened().iter().flatten().find(|id| !is_ordered(id)) {
            return Err(self.event(rival));
        }
        let is_unfenced = |store: &EventId| {
            let store = self.event(*store);
            !event.is_write && (store.program, store.barriers) == (event.program, event.barriers)
        };
        let unfenced_store = store.filter(is_unfenced);
        let unfenced_load = old.loads[0].filter(|&load| {
            let moment = |it: Event| (it.program, it.barriers, it.exchanges);
            is_change && event.ordering.is_none() && moment(self.event(load)) == moment(event)
        });
        let new = self.after(old, event, is_change, acquired);
        Ok(Verdict {
            before,
            after: self.histories.insert_full(new).0 as u32,
            unfenced_store,
            unfenced_load,
        })
    }

    fn after(
        &mut self,
        mut history: History,
        event: Event,
        is_change: bool,
        acquired: &mut Acquired,
    ) -> History {
        let id = EventId::new(self.events.insert_full(event).0 as u32 + 1);
        if event.is_write {
            history.last_write = id;
        }
        let latest = match (event.ordering, is_change) {
            (None, true) => return History { store: id, last_write: id, ..History::default() },
            (None, false) if event.is_write => &mut history.rewrites,
            (None, false) => &mut history.loads,
            (Some(_), true) => &mut history.atomic_changes,
            (Some(_), false) => &mut history.atomic_reads,
        };
        let by_another = latest[0].filter(|&first| self.event(first).program != event.program);
        *latest = [id, by_another.or(latest[1])];

        let Ordering { acquires, releases } = event.ordering.unwrap_or_default();
        if let Some(chain) = history.chain.filter(|_| acquires) {
            self.order.acquire(acquired, chain);
        }
        if releases {
            history.chain = Some(self.order.release(event.program, acquired, history.chain));
        }
        history
    }
}
