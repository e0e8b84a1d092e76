//! What a launch without a fault leaves behind, to explain a wrong result, suggest a limit or guide a search.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use crate::kernel::instruction::{Kernel, Site};
use crate::observers::coverage::{Coverage, Point};
use crate::observers::races::{Event, Races};

/// The record of one launch. Its memory grows with the cells that were written.
pub struct Trace {
    pub(crate) kernel: Arc<Kernel>,
    pub(crate) grid: [u32; 3],
    pub(crate) races: Races,
    /// For each storage that was changed, the first address and the event.
    pub(crate) first_changes: BTreeMap<usize, (usize, Event)>,
    pub(crate) lossy_dot: Option<Site>,
    /// The greatest magnitude of each 32-bit product that is a term of an address.
    pub(crate) products: BTreeMap<Site, u64>,
    pub(crate) coverage: Coverage,
}

impl Trace {
    pub(crate) fn new(kernel: Arc<Kernel>, grid: [u32; 3], has_margins: bool) -> Self {
        let coverage = Coverage::new(&kernel, has_margins);
        let (first_changes, lossy_dot, products) = Default::default();
        Self { kernel, grid, races: Races::new(), first_changes, lossy_dot, products, coverage }
    }

    /// The program and the line that last wrote to an address.
    pub fn last_write(&self, address: usize) -> Option<String> {
        self.races.last_write(address).map(|event| self.place(event.program, event.site))
    }

    /// For each storage that was changed, the first address, with the program and the line.
    pub fn first_changes(&self) -> impl Iterator<Item = (usize, String)> {
        self.first_changes
            .values()
            .map(|(address, event)| (*address, self.place(event.program, event.site)))
    }

    /// The line of the first `tl.dot` whose operands lost bits to TF32.
    pub fn lossy_dot(&self) -> Option<&str> {
        self.lossy_dot.map(|site| self.site(site))
    }

    /// Each line with a 32-bit product that is a term of an address, and how large that became.
    pub fn products(&self) -> impl Iterator<Item = (&str, u64)> {
        self.products.iter().map(|(&site, &magnitude)| (self.site(site), magnitude))
    }

    /// For each site, in the order in which they were named, whether it ran. `None` if it has no code.
    pub fn sites(&self) -> Vec<Option<bool>> {
        self.coverage.sites(&self.kernel)
    }

    /// Each way that a branch has gone, each mask with all, some or no lanes on, and each loop with no,
    /// one or several turns.
    pub fn ways(&self) -> Vec<Point> {
        self.coverage.ways(&self.kernel)
    }

    /// If the launch has measured them, the differences nearest to 0 between the sides of each
    /// comparison of integers. That includes the test of a loop, a division, a minimum and a maximum.
    pub fn margins(&self) -> Vec<(Point, i64)> {
        self.coverage.margins(&self.kernel)
    }

    /// The place in the grid of the program with this number.
    pub(crate) fn coordinates(&self, program: u32) -> [u32; 3] {
        let [width, height, _] = self.grid;
        [program % width, program / width % height, program / width / height]
    }

    pub(crate) fn place(&self, program: u32, site: Site) -> String {
        let rank = self.grid.iter().rposition(|&size| size > 1).map_or(1, |last| last + 1);
        let coordinates = self.coordinates(program).map(|it| it.to_string())[..rank].join(", ");
        let program = if rank == 1 { coordinates } else { format!("({coordinates})") };
        format!("program {program} of {}, at {}", self.kernel.name, self.site(site))
    }

    fn site(&self, site: Site) -> &str {
        &self.kernel.sites[site as usize]
    }
}

impl fmt::Debug for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Trace")
            .field("kernel", &self.kernel)
            .field("grid", &self.grid)
            .finish_non_exhaustive()
    }
}
