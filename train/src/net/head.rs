use tch::{Device, Kind, Tensor};
use vision::Size;

use super::{Backend, Conv, blocks::chain, params::Scope};

/// How many input pixels lie between the anchors of each level.
pub const STRIDES: [u32; 3] = [8, 16, 32];
/// Each distance from an anchor to a box's edge is a distribution over this many whole strides.
pub const BINS: i64 = 16;

/// A head's raw answers, with a row for each anchor.
pub struct Prediction<V> {
    /// `[pictures, anchors, 4 × BINS]`: logits of the distances to the left, top, right and bottom.
    pub distances: V,
    /// `[pictures, anchors, classes]`: logits.
    pub classes: V,
}

/// Predicts boxes and classes through separate branches, at each level.
pub(super) struct Head {
    boxes: [[Conv; 3]; 3],
    classes: [[Conv; 5]; 3],
}

impl Head {
    pub fn new(mut scope: Scope, inputs: [i64; 3], width: i64, classes: i64) -> Self {
        let boxes = [0, 1, 2].map(|level| {
            let mut scope = scope.at(format_args!("cv2.{level}"));
            [
                Conv::new(scope.at(0), inputs[level], width, 3, 1),
                Conv::new(scope.at(1), width, width, 3, 1),
                Conv::output(scope.at(2), width, 4 * BINS, 1.0),
            ]
        });
        let width = width.max(classes.min(100));
        let classes = [0, 1, 2].map(|level| {
            let mut scope = scope.at(format_args!("cv3.{level}"));
            // Start by expecting five animals in a 640-pixel square.
            let prior = 5.0 / classes as f64 / (640.0 / f64::from(STRIDES[level])).powi(2);
            [
                Conv::depthwise(scope.at("0.0"), inputs[level]),
                Conv::pointwise(scope.at("0.1"), inputs[level], width),
                Conv::depthwise(scope.at("1.0"), width),
                Conv::pointwise(scope.at("1.1"), width, width),
                Conv::output(scope.at(2), width, classes, prior.ln()),
            ]
        });
        Self { boxes, classes }
    }

    pub fn forward<B: Backend>(&self, b: &mut B, levels: [&B::Value; 3]) -> Prediction<B::Value> {
        let mut rows = |branches: [&[Conv]; 3]| {
            let levels = [0, 1, 2].map(|level| {
                let map = chain(b, levels[level], branches[level]);
                let shape = b.shape(&map);
                let pixels = b.permute(&map, &[0, 2, 3, 1]);
                b.reshape(&pixels, &[shape[2] * shape[3], shape[1]])
            });
            b.concat(&levels.each_ref(), 1)
        };
        Prediction {
            distances: rows(self.boxes.each_ref().map(|convs| &convs[..])),
            classes: rows(self.classes.each_ref().map(|convs| &convs[..])),
        }
    }
}

/// The points from which a head measures its boxes, in the order of its rows.
pub struct Anchors {
    /// Each anchor's x and y in input pixels.
    pub points: Vec<[f32; 2]>,
    /// Where the points of the coarsest level begin.
    pub first_coarse: usize,
    /// `[anchors, 4]`: x, y, x, y.
    pub origins: Tensor,
    /// `[anchors, 4]`: how far one bin moves each edge.
    pub steps: Tensor,
}

impl Anchors {
    /// The anchors of an input of this size.
    pub fn new(input: Size, device: Device) -> Self {
        let (mut points, mut steps) = (Vec::new(), Vec::new());
        for stride in STRIDES {
            let step = stride as f32;
            for row in 0..input.height / stride {
                for column in 0..input.width / stride {
                    points.push([(column as f32 + 0.5) * step, (row as f32 + 0.5) * step]);
                    steps.push([-step, -step, step, step]);
                }
            }
        }
        let origins = Tensor::from_slice(points.as_flattened()).view([-1, 2]).repeat([1, 2]).to_device(device);
        let first_coarse = points.len() - input.pixels() / STRIDES[2].pow(2) as usize;
        Self {
            points,
            first_coarse,
            origins,
            steps: Tensor::from_slice(steps.as_flattened()).view([-1, 4]).to_device(device),
        }
    }
}

/// Turns `[pictures, rows, 4 × BINS]` logits into boxes, given the origins and steps of those rows.
pub fn boxes<B: Backend>(
    b: &mut B,
    distances: &B::Value,
    origins: &B::Value,
    steps: &B::Value,
    device: Device,
) -> B::Value {
    let rows = b.shape(distances)[1];
    let logits = b.widen(distances);
    let logits = b.reshape(&logits, &[rows * 4, BINS]);
    let chances = b.softmax(&logits, 1.0);
    let bins = b.constant(&Tensor::arange(BINS, (Kind::Float, device)).view([BINS, 1]));
    let expected = b.matmul(&chances, &bins);
    let expected = b.reshape(&expected, &[rows, 4]);
    let offsets = b.mul(&expected, steps);
    b.add(&offsets, origins)
}
