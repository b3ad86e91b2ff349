//! Which part of a picture a tile shows, and at what scale, slant and handedness.

use rand::{RngExt, seq::IndexedRandom};
use vision::{Rect, RgbImage, Size};

use super::{Rng, loader::Scene};
use crate::recipe::{Augment, Zoom};

/// The share of cuts made anywhere, lest the network learn that every scene holds an animal.
const UNAIMED: f64 = 0.2;
/// How far a slanted picture may rise for each pixel across.
const STEEPEST: f32 = 0.45;
/// A slanted animal gains this share of the height that its box would, since it does not fill the corners.
const SLANT_GROWTH: f32 = 0.4;
/// Lookalikes are shown this much larger than animals, since most lie in the background of their pictures.
const LOOKALIKE_ZOOM: f32 = 1.7;
/// How many cuts compete to be a close-up of scenery.
const SCENERY_CUTS: usize = 12;
/// With more boxes than this, a picture is likely to hold further animals that have none.
const MOST_BESIDE_SCENERY: usize = 5;

/// How a picture lies under a tile. Everything is in the sample's pixels.
pub(super) struct View {
    /// The whole scaled picture, before it is slanted and mirrored.
    pub placed: Rect,
    /// The part of the tile that it fills.
    pub shown: Rect,
    mirrored: bool,
    slope: f32,
    /// The column that slanting leaves in place.
    pivot: f32,
}

/// What decides a [`View`] but the picture and the tile.
pub(super) struct Framing<'a> {
    pub augment: &'a Augment,
    pub zoom: Zoom,
    /// The size at which the model will run, which sets the scale of pictures.
    pub input: Size,
    pub unclear: Option<usize>,
}

impl Framing<'_> {
    /// A view of the `lookalike`, if one is given; else mostly of an animal.
    pub fn view(&self, scene: &Scene, lookalike: Option<Rect>, tile: Rect, rng: &mut Rng) -> View {
        let close_up = self.augment.scenery.happens(rng) && scene.labels.len() <= MOST_BESIDE_SCENERY;
        let scenery = (close_up && lookalike.is_none()).then(|| on_scenery(scene, tile, rng)).flatten();
        let (placed, focus) = match (scenery, lookalike) {
            (Some(placed), _) => (placed, None),
            (None, Some(_)) => self.around(scene, lookalike, LOOKALIKE_ZOOM, tile, rng),
            (None, None) => self.around(scene, self.an_animal(scene, rng), 1.0, tile, rng),
        };
        let shown = placed.intersection(tile);
        let mirrored = self.augment.flip.happens(rng);
        let slanted = scenery.is_none() && self.augment.slant.happens(rng);
        let slope = if slanted { rng.random_range(-STEEPEST..STEEPEST) } else { 0.0 };
        View { placed, shown, mirrored, slope, pivot: focus.unwrap_or(shown).centre()[0] }
    }

    fn an_animal(&self, scene: &Scene, rng: &mut Rng) -> Option<Rect> {
        let clear: Vec<_> = scene.labels.iter().filter(|label| Some(label.class) != self.unclear).collect();
        let focus = clear.choose(rng).copied().or(scene.labels.choose(rng)).map(|label| label.rect);
        focus.filter(|_| !rng.random_bool(UNAIMED))
    }

    /// Where the picture lies, in whole pixels, so that its `focus` is inside the tile; and where that then is.
    fn around(
        &self,
        scene: &Scene,
        focus: Option<Rect>,
        nearer: f32,
        tile: Rect,
        rng: &mut Rng,
    ) -> (Rect, Option<Rect>) {
        let source = Size::from(scene.picture.dimensions()).rect();
        let [least, most] = self.zoom.0.map(|zoom| nearer * zoom * fit(source, self.input.rect()));
        // Padding teaches nothing, and an animal that is cut shows no posture.
        let most = focus.map_or(most, |rect| most.min(1.1 * fit(rect.scaled(source.x1, source.y1), tile)));
        let least = least.max(0.8 * fit(source, tile)).min(0.8 * most);
        let scale = least * (most / least).powf(rng.random());
        let stretch = rng.random_range(-0.1f32..0.1).exp();
        let [width, height] =
            [source.x1 * scale * stretch, source.y1 * scale / stretch].map(|side| side.round().max(1.0));

        let focus = focus.map(|rect| rect.scaled(width, height));
        let mut start = |(tile_start, tile_end): (f32, f32), length: f32, focus: Option<(f32, f32)>| {
            let ordered = |a: f32, b: f32| (a.min(b), a.max(b));
            let covering = ordered(tile_start, tile_end - length);
            let (low, high) = focus.map_or(covering, |(start, end)| ordered(tile_start - start, tile_end - end));
            rng.random_range(low.clamp(covering.0, covering.1)..=high.clamp(covering.0, covering.1)).round()
        };
        let x = start((tile.x0, tile.x1), width, focus.map(|rect| (rect.x0, rect.x1)));
        let y = start((tile.y0, tile.y1), height, focus.map(|rect| (rect.y0, rect.y1)));
        (Rect::new(x, y, x + width, y + height), focus.map(|rect| rect.shifted(x, y)))
    }
}

fn fit(inner: Rect, outer: Rect) -> f32 {
    f32::min(outer.width() / inner.width(), outer.height() / inner.height())
}

/// Where the picture lies so that the tile is a close-up of something that is not an animal, if there is room for one.
///
/// Otherwise rocks, trees and people are only ever small and behind an animal, and whatever is large passes for one.
fn on_scenery(scene: &Scene, tile: Rect, rng: &mut Rng) -> Option<Rect> {
    let source = Size::from(scene.picture.dimensions()).rect();
    let cuts = (0..SCENERY_CUTS).map(|_| {
        let scale = fit(tile, source) * rng.random_range(0.2..0.6);
        let (width, height) = (tile.width() * scale, tile.height() * scale);
        let [x, y] = [source.x1 - width, source.y1 - height].map(|room| room * rng.random::<f32>());
        Rect::new(x, y, x + width, y + height)
    });
    let animals = || scene.labels.iter().map(|label| label.rect.scaled(source.x1, source.y1));
    let bare = cuts.filter(|&cut| animals().all(|animal| animal.iou(cut) == 0.0));
    let cut = bare.max_by_key(|&cut| busyness(&scene.picture, cut))?;
    let scale = tile.width() / cut.width();
    let placed = source.shifted(-cut.x0, -cut.y0).scaled(scale, scale).shifted(tile.x0, tile.y0);
    Some(Rect::new(placed.x0.floor(), placed.y0.floor(), placed.x1.ceil(), placed.y1.ceil()))
}

/// How much the colour changes along the rows of a coarse grid. Sky, grass and the horizon between them score little.
fn busyness(picture: &RgbImage, cut: Rect) -> u32 {
    const GRID: u32 = 6;
    let along = |start: f32, length: f32, step: u32| (start + length * (step as f32 + 0.5) / GRID as f32) as u32;
    let pixel = |column, row| picture[(along(cut.x0, cut.width(), column), along(cut.y0, cut.height(), row))].0;
    let pairs = (0..GRID).flat_map(|row| (1..GRID).map(move |column| (column, row)));
    let levels = pairs.flat_map(|(column, row)| pixel(column - 1, row).into_iter().zip(pixel(column, row)));
    levels.map(|(left, right)| u32::from(left.abs_diff(right))).sum()
}

impl View {
    /// The point of the placed picture that a point of the sample shows.
    pub fn behind(&self, [x, y]: [f32; 2]) -> [f32; 2] {
        let x = self.mirror(x);
        [x, y - self.drop(x)]
    }

    /// The part of the placed picture that the tile needs.
    pub fn needed(&self) -> Rect {
        let Rect { x0, y0, x1, y1 } = self.shown;
        let (left, right) = (self.drop(x0), self.drop(x1));
        Rect::new(x0, (y0 - left.max(right)).floor(), x1, (y1 - left.min(right)).ceil()).intersection(self.placed)
    }

    /// Where an animal's box lands, given in fractions of the picture, and the share of it that is in view.
    pub fn landed(&self, animal: Rect) -> (Rect, f32) {
        let whole = animal.scaled(self.placed.width(), self.placed.height()).shifted(self.placed.x0, self.placed.y0);
        // Only the columns in view say how far it has dropped.
        let columns = whole.intersection(Rect { y0: whole.y0, y1: whole.y1, ..self.shown });
        let [x, y] = columns.centre();
        let height = columns.height() + SLANT_GROWTH * self.slope.abs() * columns.width();
        let rect = Rect::around([self.mirror(x), y + self.drop(x)], columns.width(), height).intersection(self.shown);
        (rect, rect.area() / (whole.width() * height))
    }

    fn mirror(&self, x: f32) -> f32 {
        if self.mirrored { self.shown.x0 + self.shown.x1 - x } else { x }
    }

    /// Columns slide up and down, so legs stay upright while backs slope, as a camera on a pole sees them.
    fn drop(&self, x: f32) -> f32 {
        self.slope * (x - self.pivot)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_animal_that_the_tile_cuts_is_boxed_where_its_visible_end_has_dropped_to() {
        let (placed, shown) = (Rect::new(-200.0, 0.0, 200.0, 400.0), Rect::new(0.0, 0.0, 200.0, 400.0));
        let view = View { placed, shown, mirrored: false, slope: 0.5, pivot: -55.0 };
        let (rect, visible) = view.landed(Rect::new(0.125, 0.25, 0.625, 0.5));
        assert_eq!((rect, visible), (Rect::new(0.0, 135.0, 50.0, 245.0), 0.25));
    }
}
