//! Each row's nearest centre, found exactly but with most distances never computed.
//!
//! Centres are put in groups of neighbours. A row keeps an upper bound on the distance to its own centre,
//! and a lower bound on the distance to the rest of each group. As centres move, the triangle inequality
//! loosens these, and only a group whose bound falls below the upper one is measured again.

use barlow_kernels::{Centres, Real, Sink, paired_sum, vectorised};
use ndarray::{Array2, ArrayView2, Axis};

use crate::prepare::Batch;

/// The label of a row that has no centre yet, or has missing values.
pub(super) const NONE: u32 = u32::MAX;

/// With this few columns, and this few coordinates of centres, bounds cost more than they save.
const FEW_COLUMNS: usize = 16;
const FEW_TERMS: usize = 128;

/// An order of the centres in which each panel, and each run of panels, holds neighbours.
pub(super) struct Grouping {
    pub order: Vec<usize>,
    group_panels: usize,
    groups: usize,
}

impl Grouping {
    pub fn new<T: Real>(centres: ArrayView2<f64>, most_groups: usize) -> Self {
        let (mut order, panels) =
            ((0..centres.nrows()).collect::<Vec<_>>(), centres.nrows().div_ceil(T::WIDTH));
        bisect(centres, &mut order, T::WIDTH);
        let group_panels = panels.div_ceil(most_groups);
        Self { order, group_panels, groups: panels.div_ceil(group_panels) }
    }
}

/// Splits again and again across the direction of greatest spread.
fn bisect(centres: ArrayView2<f64>, order: &mut [usize], width: usize) {
    if order.len() <= width {
        return;
    }
    let mut points = centres.select(Axis(0), order);
    points -= &(points.sum_axis(Axis(0)) / order.len() as f64);
    let mut along = points.column(0).mapv(|x| x + 1e-3) + points.pow2().sum_axis(Axis(1));
    for _ in 0..4 {
        along = points.dot(&along.dot(&points));
        along /= along.dot(&along).sqrt().max(f64::MIN_POSITIVE);
    }
    let mut keyed: Vec<_> = along.into_iter().zip(order.iter().copied()).collect();
    keyed.sort_by(|a, b| a.0.total_cmp(&b.0));
    order.iter_mut().zip(keyed).for_each(|(place, (_, centre))| *place = centre);
    let (left, right) = order.split_at_mut((order.len() / 2).next_multiple_of(width));
    bisect(centres, left, width);
    bisect(centres, right, width);
}

/// The centres of one pass, in the grouping's order.
pub(super) struct Layout<'a, T> {
    grouping: &'a Grouping,
    pub rows: Array2<T>,
    panels: Centres<T>,
    /// How far each centre has moved since the last pass, and the most in each group.
    drifts: Vec<T>,
    group_drifts: Vec<T>,
    /// From each centre to the nearest other in each group.
    gaps: Vec<T>,
}

impl<'a, T: Real> Layout<'a, T> {
    pub fn new(grouping: &'a Grouping, centres: ArrayView2<f64>, before: Option<&Array2<T>>) -> Self {
        let (count, columns) = centres.dim();
        let rows = Array2::from_shape_fn((count, columns), |(place, column)| {
            T::of(centres[(grouping.order[place], column)])
        });
        let panels = Centres::new(count, columns, |place, column| rows[(place, column)].wide());
        let drifts = before.map_or(vec![T::of(0.0); count], |before| {
            (&rows - before).pow2().sum_axis(Axis(1)).sqrt().to_vec()
        });
        let group_drifts = drifts
            .chunks(grouping.group_panels * T::WIDTH)
            .map(|some| some.iter().fold(T::of(0.0), |a, &b| larger(a, b)))
            .collect();

        let (mut labels, mut best): (Vec<u32>, _) = ((0..count as u32).collect(), vec![T::of(0.0); count]);
        let (everyone, mut gaps) = (labels.clone(), vec![T::of(f64::INFINITY); count * grouping.groups]);
        let mut search =
            Search { grouping, labels: &mut labels, best: &mut best, lower: &mut gaps, group: 0 };
        search.run(&panels, rows.as_slice().expect("made row by row"), count, |_| &everyone);
        Self { grouping, rows, panels, drifts, group_drifts, gaps }
    }
}

#[inline(always)]
fn larger<T: Real>(a: T, b: T) -> T {
    if a > b { a } else { b }
}

#[inline(always)]
fn smaller<T: Real>(a: T, b: T) -> T {
    if a < b { a } else { b }
}

#[inline(always)]
pub(super) fn squared_distance<T: Real>(a: &[T], b: &[T]) -> T {
    paired_sum(a, b, |a, b| (a - b) * (a - b))
}

/// Visits each group's bound, drift and gap. Copies of a fixed length let short runs be vectorised.
#[inline(always)]
fn in_eights<T: Real>(lower: &mut [T], drifts: &[T], gaps: &[T], mut visit: impl FnMut(usize, &mut T, T, T)) {
    let (eights, rest) = lower.as_chunks_mut::<8>();
    let others = drifts.as_chunks::<8>().0.iter().zip(gaps.as_chunks::<8>().0);
    for (index, (lower, (&drifts, &gaps))) in eights.iter_mut().zip(others).enumerate() {
        let mut bounds = *lower;
        for lane in 0..8 {
            visit(8 * index + lane, &mut bounds[lane], drifts[lane], gaps[lane]);
        }
        *lower = bounds;
    }
    for (lower, group) in rest.iter_mut().zip(8 * eights.len()..) {
        visit(group, lower, drifts[group], gaps[group]);
    }
}

/// Allows for the centres' moves, and says whether another centre might now be nearer than `upper`.
#[inline(always)]
fn loosen<T: Real>(lower: &mut [T], drifts: &[T], gaps: &[T], upper: T) -> bool {
    let mut in_doubt = false;
    in_eights(
        lower,
        drifts,
        gaps,
        #[inline(always)]
        |_, lower, drift, gap| {
            *lower = larger(*lower - drift, gap - upper);
            in_doubt |= *lower < upper;
        },
    );
    in_doubt
}

/// What one batch keeps between passes.
#[derive(Clone, Default)]
pub(super) struct Bounds<T> {
    /// Places in the grouping's order.
    pub labels: Vec<u32>,
    upper: Vec<T>,
    lower: Vec<T>,
}

impl<T: Real> Bounds<T> {
    /// Finds the complete rows' nearest centres, and returns each row that changed with its old label.
    pub fn update(&mut self, batch: &Batch<T>, layout: &Layout<T>) -> Vec<(u32, u32)> {
        let (groups, columns, infinity) =
            (layout.grouping.groups, batch.values.ncols(), T::of(f64::INFINITY));
        let (flat, centres) = (batch.flat(), layout.rows.as_slice().expect("made row by row"));
        if columns <= FEW_COLUMNS && centres.len() <= FEW_TERMS && batch.gaps.is_empty() {
            return self.measure_all(flat, centres, columns);
        }
        let (mut lists, mut doubtful) = (vec![Vec::new(); groups], Vec::new());
        if self.labels.is_empty() {
            *self = Self {
                labels: vec![NONE; batch.len()],
                upper: vec![infinity; batch.len()],
                lower: vec![infinity; batch.len() * groups],
            };
            lists.fill(batch.complete());
            doubtful.extend(lists[0].iter().map(|&row| (row, NONE)));
        }
        let rows =
            self.labels.iter().zip(&mut self.upper).zip(self.lower.chunks_exact_mut(groups)).zip(0_u32..);
        vectorised(
            #[inline(always)]
            || {
                for (((&label, upper), lower), row) in rows.filter(|(((label, _), _), _)| **label != NONE) {
                    let (own, gaps) = (label as usize, &layout.gaps[label as usize * groups..][..groups]);
                    *upper += layout.drifts[own];
                    if !loosen(lower, &layout.group_drifts, gaps, *upper) {
                        continue;
                    }
                    let squared = squared_distance(
                        &flat[row as usize * columns..][..columns],
                        &centres[own * columns..][..columns],
                    );
                    *upper = squared.sqrt();
                    let mut near = 0_u64;
                    let own_distance = *upper;
                    in_eights(
                        lower,
                        &layout.group_drifts,
                        gaps,
                        #[inline(always)]
                        |group, lower, _, gap| {
                            *lower = larger(*lower, gap - own_distance);
                            near |= u64::from(*lower < own_distance) << group;
                        },
                    );
                    if near != 0 {
                        *upper = squared;
                        doubtful.push((row, label));
                    }
                    while near != 0 {
                        lower[near.trailing_zeros() as usize] = infinity;
                        lists[near.trailing_zeros() as usize].push(row);
                        near &= near - 1;
                    }
                }
            },
        );

        let mut search = Search {
            grouping: layout.grouping,
            labels: &mut self.labels,
            best: &mut self.upper,
            lower: &mut self.lower,
            group: 0,
        };
        search.run(&layout.panels, flat, layout.rows.nrows(), |group| &lists[group]);
        doubtful.retain(|&(row, label)| {
            self.upper[row as usize] = self.upper[row as usize].sqrt();
            self.labels[row as usize] != label
        });
        doubtful
    }

    /// As `update`, with a row in each lane.
    fn measure_all(&mut self, rows: &[T], centres: &[T], columns: usize) -> Vec<(u32, u32)> {
        const ROWS: usize = 32;
        self.labels.resize(rows.len() / columns, NONE);
        let (mut moved, mut tile) = (Vec::new(), [[T::of(0.0); ROWS]; FEW_COLUMNS]);
        let tiles = rows.chunks(ROWS * columns).zip(self.labels.chunks_mut(ROWS));
        vectorised(
            #[inline(always)]
            || {
                for ((rows, labels), first) in tiles.zip((0_u32..).step_by(ROWS)) {
                    for (column, lanes) in tile[..columns].iter_mut().enumerate() {
                        for (lane, row) in lanes.iter_mut().zip(rows.chunks_exact(columns)) {
                            *lane = row[column];
                        }
                    }
                    let (mut best, mut nearest) = ([T::of(f64::INFINITY); ROWS], [0; ROWS]);
                    for (centre, place) in centres.chunks_exact(columns).zip(0_u32..) {
                        let mut squares = [T::of(0.0); ROWS];
                        for (lanes, &at) in tile.iter().zip(centre) {
                            for lane in 0..ROWS {
                                squares[lane] += (lanes[lane] - at) * (lanes[lane] - at);
                            }
                        }
                        for lane in 0..ROWS {
                            // Places rise, so the latest improvement is the greatest.
                            nearest[lane] = nearest[lane].max(place * u32::from(squares[lane] < best[lane]));
                            best[lane] = smaller(squares[lane], best[lane]);
                        }
                    }
                    for ((label, nearest), row) in labels.iter_mut().zip(nearest).zip(first..) {
                        if *label != nearest {
                            moved.push((row, std::mem::replace(label, nearest)));
                        }
                    }
                }
            },
        );
        moved
    }
}

/// Improves rows' labels and squared `best` distances, and sets the `lower` bounds of the groups measured.
struct Search<'a, T> {
    grouping: &'a Grouping,
    labels: &'a mut [u32],
    best: &'a mut [T],
    lower: &'a mut [T],
    group: usize,
}

impl<T: Real> Search<'_, T> {
    fn run<'l>(&mut self, centres: &Centres<T>, rows: &[T], count: usize, list: impl Fn(usize) -> &'l [u32]) {
        let Grouping { groups, group_panels, .. } = *self.grouping;
        for group in 0..groups {
            self.group = group;
            centres.distances(
                group * group_panels..count.div_ceil(T::WIDTH).min((group + 1) * group_panels),
                rows,
                list(group),
                self,
            );
        }
    }

    #[inline(always)]
    fn bound(&mut self, row: usize, group: usize, squared: T) {
        let lower = &mut self.lower[row * self.grouping.groups + group];
        *lower = smaller(*lower, squared.sqrt());
    }
}

impl<T: Real> Sink<T> for Search<'_, T> {
    #[inline(always)]
    fn ignored(&self, panel: usize, row: usize) -> Option<usize> {
        Some((self.labels[row] as usize).wrapping_sub(panel * T::WIDTH)).filter(|&lane| lane < T::WIDTH)
    }

    #[inline(always)]
    fn take(&mut self, panel: usize, row: usize, distances: &[T], least: T) {
        if least >= self.best[row] {
            return self.bound(row, self.group, least);
        }
        if self.labels[row] != NONE {
            self.bound(
                row,
                self.labels[row] as usize / T::WIDTH / self.grouping.group_panels,
                self.best[row],
            );
        }
        let lane = distances
            .iter()
            .enumerate()
            .fold(0_u32, |equal, (lane, &distance)| equal | u32::from(distance == least) << lane)
            .trailing_zeros() as usize;
        let mut others = [T::of(f64::INFINITY); 16];
        others[..T::WIDTH].copy_from_slice(distances);
        others[lane % 16] = T::of(f64::INFINITY);
        for half in [8, 4, 2, 1] {
            (0..half).for_each(|lane| others[lane] = smaller(others[lane], others[lane + half]));
        }
        self.bound(row, self.group, others[0]);
        (self.labels[row], self.best[row]) = ((panel * T::WIDTH + lane) as u32, least);
    }
}
