//! A recipe file: everything that decides a training run but its data.

use std::{fs, num::NonZeroUsize, path::Path};

use anyhow::{Context, Result, anyhow, ensure};
use rand::RngExt;
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{DeserializeOwned, IntoDeserializer},
};
use vision::Size;

use crate::{
    loss::Criterion,
    net::{Architecture, Backbone, STRIDES},
    optimiser,
};

/// A number from 0 to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "f64")]
pub struct Fraction(pub(crate) f64);

impl Fraction {
    /// None at all.
    pub const ZERO: Self = Self(0.0);

    /// The number.
    pub fn get(self) -> f64 {
        self.0
    }

    /// Whether something with this chance happens. What never does draws no number, and so changes no other sample.
    pub(crate) fn happens(self, rng: &mut impl RngExt) -> bool {
        self.0 > 0.0 && rng.random_bool(self.0)
    }
}

impl TryFrom<f64> for Fraction {
    type Error = String;

    fn try_from(value: f64) -> Result<Self, String> {
        if (0.0..=1.0).contains(&value) { Ok(Self(value)) } else { Err(format!("{value} is not between 0 and 1")) }
    }
}

/// A size that the network can take.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct InputSize(pub Size);

impl InputSize {
    /// Fits 16:9 video with little padding.
    pub const DEFAULT: Self = Self(Size::new(640, 384));
}

impl std::str::FromStr for InputSize {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let size: Size = text.parse()?;
        let fits = |side: u32| side.is_multiple_of(STRIDES[2]) && (64..=4096).contains(&side);
        if fits(size.width) && fits(size.height) {
            Ok(Self(size))
        } else {
            Err(format!("the sides of {size} must be multiples of 32, from 64 to 4096"))
        }
    }
}

impl TryFrom<String> for InputSize {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

/// The least and most that a picture is scaled by, relative to its size at inference.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(try_from = "[f32; 2]")]
pub struct Zoom(pub(crate) [f32; 2]);

impl TryFrom<[f32; 2]> for Zoom {
    type Error = &'static str;

    fn try_from([least, most]: [f32; 2]) -> Result<Self, Self::Error> {
        let valid = 0.05 <= least && least <= most && most <= 8.0;
        valid.then_some(Self([least, most])).ok_or("zoom is [least, most], each from 0.05 to 8")
    }
}

/// How to train a model.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    /// The model's name, which travels with its weights.
    pub name: String,
    /// Decides the first weights and every sample.
    #[serde(default)]
    pub seed: u32,
    /// The size at which the model is validated and deployed.
    pub input: InputSize,
    /// Epochs between validations.
    #[serde(default = "every_epoch")]
    pub validate_every: NonZeroUsize,
    /// Stop once this many epochs have brought no better model.
    pub patience: Option<NonZeroUsize>,
    /// The network's switches.
    #[serde(default)]
    pub network: Architecture,
    /// The loss's switches.
    #[serde(default)]
    pub loss: Criterion,
    /// Whether the shallow layers first learn to tell kinds of light apart.
    #[serde(default)]
    pub light_encoder: bool,
    /// How many of the first layers keep the weights that they start with.
    #[serde(default)]
    pub freeze: u32,
    /// The optimiser and its schedule.
    pub(crate) optimiser: optimiser::Settings,
    /// How pictures are chosen and varied.
    #[serde(default)]
    pub augment: Augment,
    /// The run's parts, in order.
    #[serde(rename = "stage")]
    pub stages: Vec<Stage>,
}

fn every_epoch() -> NonZeroUsize {
    NonZeroUsize::MIN
}

/// Some epochs with one kind of sample.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Stage {
    /// Passes over the training pictures.
    pub epochs: std::num::NonZeroU16,
    /// The size of each sample.
    pub size: InputSize,
    /// Samples in each step.
    pub batch: NonZeroUsize,
    /// The share of samples that are made of four pictures.
    pub mosaic: Fraction,
    /// How pictures are scaled.
    pub zoom: Zoom,
    /// How strongly the network is drawn towards the teacher's features.
    #[serde(default)]
    pub distil: Fraction,
}

/// The `[augment]` table. Each figure is a chance or a greatest strength.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Augment {
    /// The chance of mirroring.
    pub flip: Fraction,
    /// The greatest change of hue, in turns.
    pub hue: Fraction,
    /// The greatest change of saturation.
    pub saturation: Fraction,
    /// The greatest change of brightness.
    pub brightness: Fraction,
    /// The chance of harsh contrast, with burnt highlights, as surveillance cameras give.
    pub glare: Fraction,
    /// The chance of turning grey, as under infrared light.
    pub grey: Fraction,
    /// The chance of haze.
    pub fog: Fraction,
    /// The chance of blurring or oversharpening.
    pub sharpen: Fraction,
    /// The chance of turning grass into concrete, earth, snow, flowers or water.
    pub ground: Fraction,
    /// The chance of slanting, which makes animals look as they do from above.
    pub slant: Fraction,
    /// The chance of a close-up of something that is not an animal.
    pub scenery: Fraction,
    /// The share of cuts that are made around one of the data set's lookalikes, if it has any.
    pub lookalikes: Fraction,
    /// How strongly pictures of rare behaviours are favoured: 0 not at all, 1 by inverse frequency.
    pub balance: Fraction,
    /// The share of pictures that come from the simulator.
    pub rendered: Fraction,
}

impl Default for Augment {
    fn default() -> Self {
        Self {
            flip: Fraction(0.5),
            hue: Fraction(0.015),
            saturation: Fraction(0.7),
            brightness: Fraction(0.4),
            glare: Fraction::ZERO,
            grey: Fraction::ZERO,
            fog: Fraction::ZERO,
            sharpen: Fraction::ZERO,
            ground: Fraction::ZERO,
            slant: Fraction::ZERO,
            scenery: Fraction::ZERO,
            lookalikes: Fraction(0.1),
            balance: Fraction::ZERO,
            rendered: Fraction::ZERO,
        }
    }
}

/// Reads one of several names in any letter case, since the papers write them as CIoU and CQFL.
pub(crate) fn any_case<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<T, D::Error> {
    T::deserialize(String::deserialize(from)?.to_lowercase().into_deserializer())
}

/// Reads TOML, and names the line of any mistake.
pub(crate) fn parse_toml<T: DeserializeOwned>(text: &str) -> Result<T> {
    toml::from_str(text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        anyhow!("line {}: {}", before.split('\n').count(), error.message())
    })
}

impl Recipe {
    /// Reads and checks a recipe file.
    pub fn read(path: &Path) -> Result<Self> {
        let recipe = fs::read_to_string(path).map_err(Into::into).and_then(|text| parse_toml::<Self>(&text));
        recipe.and_then(|recipe| recipe.check().map(|()| recipe)).with_context(|| format!("recipe {}", path.display()))
    }

    /// Refuses values that are each in range, but cannot be trained.
    pub(crate) fn check(&self) -> Result<()> {
        ensure!(!self.stages.is_empty(), "it has no [[stage]]");
        for Stage { size: InputSize(size), batch, .. } in &self.stages {
            ensure!(batch.get() <= 4096, "a batch holds at most 4096 samples");
            // DCAttention sums up 64×64 pixels in one value.
            let alone = self.network.backbone == Backbone::Dcac3k2 && batch.get() * size.pixels() == 64 * 64;
            ensure!(!alone, "a batch of one {size} sample is too little for DCAttention's batch norms");
            self.network.admit(*size)?;
        }
        let layers = self.network.backbone.layers();
        ensure!(self.freeze <= layers, "`freeze` is at most {layers}, the layers of this backbone");
        // The name becomes part of the exported files' names.
        let plain = |c: char| c.is_alphanumeric() || "-_".contains(c);
        ensure!(!self.name.is_empty() && self.name.chars().all(plain), "a name is letters, digits, - and _");
        self.network.admit(self.input.0)
    }

    /// Whether any stage learns from a teacher.
    pub fn distils(&self) -> bool {
        self.stages.iter().any(|stage| stage.distil != Fraction::ZERO)
    }

    /// The stage of each epoch.
    pub fn epochs(&self) -> Vec<Stage> {
        self.stages.iter().flat_map(|&stage| std::iter::repeat_n(stage, stage.epochs.get().into())).collect()
    }
}
