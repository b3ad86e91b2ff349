//! DINOv2-small's forward pass, over the weights file that Hugging Face serves.

use std::{collections::HashMap, path::Path};

use anyhow::{Context, Result};
use tch::{Device, Kind, Tensor};

use super::CHANNELS;
use crate::{checkpoint::read_tensors, fit::Hardware};

/// The side of the square of pixels that one feature describes.
pub const PATCH: u32 = 14;
const WIDTH: i64 = CHANNELS as i64;
const HEADS: i64 = 6;
const LAYERS: usize = 12;
/// The patches along each side of the pictures that it was trained on.
const TRAINED_SIDE: i64 = 37;
const MEAN: [f32; 3] = [0.485, 0.456, 0.406];
const SPREAD: [f32; 3] = [0.229, 0.224, 0.225];

/// A vision transformer that has learnt what things are from 142 million pictures.
pub struct Dino {
    weights: HashMap<String, Tensor>,
    device: Device,
}

impl Dino {
    /// Reads the `model.safetensors` of `facebook/dinov2-small`.
    pub fn read(path: &Path, hardware: Hardware) -> Result<Self> {
        let (stored, device) = (read_tensors(path)?.1.into_iter(), hardware.device);
        // Nearly all the arithmetic is on matrices. The tokens between blocks stay FP32, lest roundings add up.
        let kind = |tensor: &Tensor| if tensor.dim() == 2 { hardware.kind } else { Kind::Float };
        let weights = stored.map(|(name, tensor)| (name, tensor.to_kind(kind(&tensor)).to_device(device))).collect();
        let dino = Self { weights, device };
        let one_patch = Tensor::zeros([1, PATCH.into(), PATCH.into(), 3], (Kind::Uint8, device));
        dino.features(&one_patch).map(|_| dino).context("it is not DINOv2-small")
    }

    /// From one 8-bit picture, `[1, rows, columns, RGB]`, to `[rows of patches, columns of patches, CHANNELS]`.
    pub fn features(&self, picture: &Tensor) -> Result<Tensor> {
        let [mean, spread] = [MEAN, SPREAD].map(|levels| Tensor::from_slice(&levels).to_device(self.device));
        let pixels = ((picture.to_device(self.device) / 255.0 - mean) / spread).permute([0, 3, 1, 2]);
        let (kernel, bias) = self.layer("embeddings.patch_embeddings.projection")?;
        let patches = pixels.f_conv2d(kernel, Some(bias), [PATCH.into(); 2], [0; 2], [1; 2], 1)?;
        let grid = [patches.size()[2], patches.size()[3]];

        let places = self.tensor("embeddings.position_embeddings")?.f_view([1 + TRAINED_SIDE.pow(2), WIDTH])?;
        let square = places.slice(0, 1, None, 1).tr().reshape([1, WIDTH, TRAINED_SIDE, TRAINED_SIDE]);
        let patches = patches.f_add(&square.upsample_bicubic2d(grid, false, None, None))?;
        let summary = self.tensor("embeddings.cls_token")?.f_view([1, WIDTH])? + places.get(0);
        let mut tokens = Tensor::cat(&[summary, patches.get(0).flatten(1, 2).tr()], 0);
        for layer in 0..LAYERS {
            tokens = self.block(&tokens, &format!("encoder.layer.{layer}"))?;
        }
        Ok(self.norm(&tokens, "layernorm")?.slice(0, 1, None, 1).reshape([grid[0], grid[1], WIDTH]))
    }

    fn block(&self, x: &Tensor, name: &str) -> Result<Tensor> {
        let normal = self.norm(x, &format!("{name}.norm1"))?;
        let [query, key, value] = ["query", "key", "value"].map(|part| {
            let all = self.linear(&normal, &format!("{name}.attention.attention.{part}"))?;
            anyhow::Ok(all.f_view([1, x.size()[0], HEADS, WIDTH / HEADS])?.transpose(1, 2))
        });
        let mixed =
            Tensor::scaled_dot_product_attention(&query?, &key?, &value?, None::<Tensor>, 0.0, false, None, false);
        let mixed = self.linear(&mixed.transpose(1, 2).reshape_as(x), &format!("{name}.attention.output.dense"))?;
        let x = x.f_addcmul(&mixed, self.tensor(&format!("{name}.layer_scale1.lambda1"))?)?;

        let hidden = self.linear(&self.norm(&x, &format!("{name}.norm2"))?, &format!("{name}.mlp.fc1"))?;
        let change = self.linear(&hidden.gelu("none"), &format!("{name}.mlp.fc2"))?;
        Ok(x.f_addcmul(&change, self.tensor(&format!("{name}.layer_scale2.lambda1"))?)?)
    }

    fn linear(&self, x: &Tensor, name: &str) -> Result<Tensor> {
        let (weight, bias) = self.layer(name)?;
        Ok(x.to_kind(weight.kind()).f_linear(weight, Some(bias.to_kind(weight.kind())))?)
    }

    fn norm(&self, x: &Tensor, name: &str) -> Result<Tensor> {
        let (gain, shift) = self.layer(name)?;
        Ok(x.f_layer_norm([WIDTH], Some(gain), Some(shift), 1e-6, false)?)
    }

    fn layer(&self, name: &str) -> Result<(&Tensor, &Tensor)> {
        Ok((self.tensor(&format!("{name}.weight"))?, self.tensor(&format!("{name}.bias"))?))
    }

    fn tensor(&self, name: &str) -> Result<&Tensor> {
        self.weights.get(name).with_context(|| format!("it lacks the tensor {name}"))
    }
}
