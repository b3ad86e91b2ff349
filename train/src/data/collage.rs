//! Builds a training sample from one picture or four.

use anyhow::Result;
use fast_image_resize::{
    FilterType, PixelType, ResizeAlg, ResizeOptions, Resizer,
    images::{Image, ImageRef},
};
use rand::RngExt;
use vision::{PADDING, Rect, RgbImage, Size};

use super::{
    Label, Rng,
    colour::{Ground, Lighting, blend},
    loader::Scene,
    view::{Framing, View},
};
use crate::{
    net::{Lesson, Mimic},
    recipe::Stage,
    teacher::FeatureMap,
};

/// With less of an animal than this in view, its box is dropped.
const LEAST_VISIBLE: f32 = 0.15;
/// With less than this, its posture cannot be told.
const POSTURE_VISIBLE: f32 = 0.5;
const SMALLEST_SIDE: f32 = 3.0;

type Pixel = [u8; 3];

/// A sample being made.
pub(super) struct Collage<'a> {
    pub pixels: &'a mut [Pixel],
    pub stage: &'a Stage,
    pub framing: Framing<'a>,
    /// Its animals so far, in its pixels.
    pub labels: Vec<Label>,
    pub lesson: Lesson,
}

impl Collage<'_> {
    /// Blanks the sample, and gives the areas to fill.
    pub fn tiles(&mut self, rng: &mut Rng) -> Vec<Rect> {
        self.pixels.as_flattened_mut().fill(PADDING);
        let whole = self.stage.size.0.rect();
        if !self.stage.mosaic.happens(rng) {
            return vec![whole];
        }
        let [x, y] = [whole.x1, whole.y1].map(|side| (side * rng.random_range(0.3..0.7)).round());
        let spans = |middle: f32, end: f32| [(0.0, middle), (middle, end)];
        spans(y, whole.y1)
            .into_iter()
            .flat_map(|(y0, y1)| spans(x, whole.x1).map(|(x0, x1)| Rect::new(x0, y0, x1, y1)))
            .collect()
    }

    /// Puts a scene into a tile: its pixels, its labels and what any teacher sees in it.
    pub fn paste(&mut self, scene: &Scene, lookalike: Option<Rect>, tile: Rect, rng: &mut Rng) -> Result<()> {
        let view = self.framing.view(scene, lookalike, tile, rng);
        self.draw(&scene.picture, &view, rng)?;
        self.labels.extend(scene.labels.iter().filter_map(|label| {
            let (rect, visible) = view.landed(label.rect);
            let class = self.framing.unclear.filter(|_| visible < POSTURE_VISIBLE).unwrap_or(label.class);
            (visible >= LEAST_VISIBLE && rect.width().min(rect.height()) >= SMALLEST_SIDE)
                .then_some(Label { class, rect })
        }));
        if let Some(file) = &scene.features {
            self.teach(&FeatureMap::read(file)?, &view);
        }
        Ok(())
    }

    fn draw(&mut self, picture: &RgbImage, view: &View, rng: &mut Rng) -> Result<()> {
        let (augment, needed, shown) = (self.framing.augment, view.needed(), view.shown);
        let (light, columns) = (Lighting::random(augment, rng), needed.width() as usize);
        let mut cut = scaled_cut(picture, view.placed, needed)?;
        if augment.ground.happens(rng) {
            let ground = Ground::random(rng);
            cut.iter_mut().for_each(|pixel| *pixel = ground.apply(*pixel));
        }
        if augment.sharpen.happens(rng) {
            cut = sharpened(&cut, columns, rng.random_range(-1.0..2.5));
        }

        let rows = self.pixels.chunks_exact_mut(self.stage.size.0.width as usize).enumerate();
        for (y, row) in rows.take(shown.y1 as usize).skip(shown.y0 as usize) {
            for (x, pixel) in row.iter_mut().enumerate().take(shown.x1 as usize).skip(shown.x0 as usize) {
                let [x, y] = view.behind([x as f32 + 0.5, y as f32 + 0.5]);
                let (column, row) = ((x - needed.x0) as usize, y - needed.y0 - 0.5);
                if (0.0..=needed.height() - 1.0).contains(&row) {
                    let [above, below] = [row.floor(), row.ceil()].map(|row| cut[row as usize * columns + column]);
                    *pixel = light.apply(blend(above, below.map(f32::from), row.fract()));
                }
            }
        }
        Ok(())
    }

    fn teach(&mut self, map: &FeatureMap, view: &View) {
        let Size { width, height } = self.stage.size.0;
        let centres = |side| (0..side / Mimic::STRIDE).map(|cell| (cell as f32 + 0.5) * Mimic::STRIDE as f32);
        let inside = |rect: Rect, [x, y]: [f32; 2]| (rect.x0..rect.x1).contains(&x) && (rect.y0..rect.y1).contains(&y);
        let placed = view.placed;
        for (cell, centre) in (0..).zip(centres(height).flat_map(|y| centres(width).map(move |x| [x, y]))) {
            let [x, y] = view.behind(centre);
            if inside(view.shown, centre) && inside(placed, [x, y]) {
                self.lesson.cells.push(cell);
                self.lesson
                    .features
                    .push(map.at([(x - placed.x0) / placed.width(), (y - placed.y0) / placed.height()]));
            }
        }
    }
}

/// The pixels of `part`, were the picture scaled to fill `placed`.
fn scaled_cut(picture: &RgbImage, placed: Rect, part: Rect) -> Result<Vec<Pixel>> {
    let source = Size::from(picture.dimensions()).rect();
    let crop = part.shifted(-placed.x0, -placed.y0).scaled(source.x1 / placed.width(), source.y1 / placed.height());
    let [x0, y0, x1, y1] = crop.intersection(source).edges().map(f64::from);
    let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::Bilinear));
    let mut scaled = Image::new(part.width() as u32, part.height() as u32, PixelType::U8x3);
    let picture = ImageRef::new(picture.width(), picture.height(), picture, PixelType::U8x3)?;
    Resizer::new().resize(&picture, &mut scaled, &options.crop(x0, y0, x1 - x0, y1 - y0))?;
    Ok(scaled.buffer().as_chunks().0.into())
}

/// Drives each pixel from the mean of its four neighbours, as cheap cameras do. A negative `amount` blurs.
fn sharpened(pixels: &[Pixel], columns: usize, amount: f32) -> Vec<Pixel> {
    let sharpen = |(index, &pixel): (usize, &Pixel)| {
        let column = index % columns;
        let (left, right) = (index - usize::from(column > 0), index + usize::from(column + 1 < columns));
        let around = [left, right, index.wrapping_sub(columns), index + columns];
        let around = around.map(|index| pixels.get(index).copied().unwrap_or(pixel));
        let mean = [0, 1, 2].map(|channel| around.iter().map(|other| f32::from(other[channel])).sum::<f32>() / 4.0);
        blend(pixel, mean, -amount)
    };
    pixels.iter().enumerate().map(sharpen).collect()
}
