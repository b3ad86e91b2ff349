//! Starts a network from another's weights, whatever classes that one knew.

use std::{collections::HashMap, path::Path};

use anyhow::{Context, Result, ensure};
use tch::{Kind, Tensor};
use vision::ModelCard;

use crate::{
    checkpoint::{Header, read_tensors},
    data::classes,
    net::{self, Mimic, Network, Param, Role},
};

/// The ancestor of a model that started from weights that Ultralytics trained.
pub const ULTRALYTICS: &str = "Ultralytics weights";
/// With fewer of its parameters found than this, the file is of some other network.
const LEAST_FOUND: f64 = 0.7;

/// Overwrites each of the network's tensors that the file has, and gives the names of the models it now descends from.
///
/// The file is one of ours, or Ultralytics' state dictionary as safetensors. One from a run that distilled also
/// overwrites the `mimic`, which would otherwise spend an epoch learning what it knew.
pub fn start_from(network: &Network, mimic: Option<&Mimic>, path: &Path) -> Result<Vec<String>> {
    let start = || {
        let (metadata, stored) = read_tensors(path)?;
        let (known, ancestors) = match (metadata.get(ModelCard::KEY), metadata.get("names")) {
            (Some(header), _) => {
                let Header { classes, mut ancestors, name, .. } = Header::parse(header)?;
                ancestors.push(name);
                // A model that was trained in several rounds is one ancestor.
                ancestors.dedup();
                (classes, ancestors)
            }
            (None, names) => {
                let names: Vec<String> =
                    serde_json::from_str(names.map_or("[]", |names| names)).context("its names")?;
                (names.iter().map(|name| classes::tidy(name)).collect(), vec![ULTRALYTICS.into()])
            }
        };
        let rows: Vec<_> = network.classes.iter().map(|name| classes::find(&known, name)).collect();
        let (found, kept_rows) = copy(network, &stored, &rows)?;
        if let Some(mimic) = mimic.filter(|mimic| mimic.params.named().any(|(name, _)| stored.contains_key(&name))) {
            net::restore(mimic.params.named(), &stored)?;
        }
        let new = network.classes.iter().zip(&rows).filter(|(_, row)| row.is_none() || !kept_rows);
        let new: Vec<_> = new.map(|(name, _)| name.as_str()).collect();
        let new = if new.is_empty() { "none".into() } else { new.join(", ") };
        log::info!("{} gives {:.1}% of the parameters; new classes: {new}", path.display(), 100.0 * found);
        anyhow::Ok(ancestors)
    };
    start().with_context(|| format!("weights {}", path.display()))
}

/// Gives the share of the parameters that were found, and whether the lead head's classes were among them.
fn copy(network: &Network, stored: &HashMap<String, Tensor>, rows: &[Option<usize>]) -> Result<(f64, bool)> {
    let _guard = tch::no_grad_guard();
    let (mut found, mut all, mut kept_rows) = (0, 0, false);
    for Param { name, tensor, role } in network.params.iter() {
        let scores_classes = is_class_output(name);
        let value = match (stored.get(name), name.strip_suffix("experts")) {
            (Some(value), _) if scores_classes => pick_rows(value, rows),
            (Some(value), _) => Some(value.shallow_clone()),
            // Equal experts compute what the plain convolution did, however they are mixed.
            (None, Some(layer)) => stored
                .get(&format!("{layer}conv.weight"))
                .and_then(|kernel| Tensor::f_stack(&vec![kernel; tensor.size()[0] as usize], 0).ok()),
            (None, None) => None,
        };
        all += tensor.numel();
        if let Some(value) = value.filter(|value| value.size() == tensor.size()) {
            ensure!(bool::try_from(value.isfinite().all())?, "{name} is not finite");
            tensor.shallow_clone().copy_(&value);
            found += tensor.numel();
            kept_rows |= scores_classes && value.dim() > 1;
        } else {
            let frozen = *role != Role::Statistic && !tensor.requires_grad();
            ensure!(!frozen, "it lacks {name}, which `freeze` would keep random");
        }
    }
    let share = found as f64 / all as f64;
    ensure!(
        share >= LEAST_FOUND,
        "only {:.0}% of the recipe's network is in it; it is of another version or size of YOLO",
        100.0 * share
    );
    Ok((share, kept_rows))
}

/// Whether this is the kernel or bias of a head's last layer for classes, such as `model.23.cv3.0.2.bias`.
fn is_class_output(name: &str) -> bool {
    matches!(name.split('.').collect::<Vec<_>>()[..], [_, _, "cv3", _, "2", "weight" | "bias"])
}

/// A known class keeps its row. A new one gets the mean, which already scores animals above scenery.
fn pick_rows(stored: &Tensor, rows: &[Option<usize>]) -> Option<Tensor> {
    let stored = stored.to_kind(Kind::Float);
    let row = |row: &Option<usize>| match row {
        Some(row) => stored.f_get(*row as i64).ok(),
        None => stored.f_mean_dim(0, false, None).ok(),
    };
    Some(Tensor::stack(&rows.iter().map(row).collect::<Option<Vec<_>>>()?, 0))
}
