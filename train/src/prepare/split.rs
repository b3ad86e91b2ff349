//! `dataset split`: whole clips go to train, val or test, so that no scene is both learnt and judged.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use rand::{SeedableRng, rngs::StdRng, seq::SliceRandom};
use vision::Likeness;

use super::{
    check::Balance,
    clips::{Names, Series, flattened},
    ensure_vacant, likenesses, twins, write,
};
use crate::data::{Collection, Example, Label, Split, classes, labels};

/// Pictures that are only numbered are cut into runs, each at most this part of all.
const RUNS: usize = 20;
/// The best of so many random deals is taken.
const DEALS: usize = 200;

#[derive(clap::Args)]
pub struct Args {
    /// Labelled pictures: folders, zip archives or label files
    #[arg(required = true)]
    labels: Vec<PathBuf>,
    /// A new folder for the data set
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Where the pictures are, for an export that holds labels alone
    #[arg(long, value_name = "DIR")]
    pictures: Option<PathBuf>,
    /// The percentage of pictures for validation
    #[arg(long, default_value_t = 15, value_name = "PERCENT", value_parser = clap::value_parser!(u8).range(1..=45))]
    val: u8,
    /// The percentage for the test split; 0 makes none
    #[arg(long, default_value_t = 15, value_name = "PERCENT", value_parser = clap::value_parser!(u8).range(0..=45))]
    test: u8,
    /// Decides which clips go where
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Renames a class, or merges it into another
    #[arg(long, value_name = "OLD=NEW", value_delimiter = ',', value_parser = renaming)]
    rename: Vec<(String, String)>,
    /// Leaves a class's boxes out, so that they count as background
    #[arg(long, value_name = "CLASS", value_delimiter = ',')]
    drop: Vec<String>,
}

fn renaming(text: &str) -> Result<(String, String)> {
    let (old, new) = text.split_once('=').context("write it as OLD=NEW")?;
    Ok((classes::tidy(old), classes::listed([new])?.concat()))
}

pub fn run(args: &Args) -> Result<()> {
    ensure_vacant(&args.out)?;
    let (sets, classes) = read(args)?;
    let paths: Vec<_> =
        sets.iter().flat_map(|set| set.examples.iter().map(|example| within(set, example, args))).collect();
    let examples: Vec<_> = sets.iter().flat_map(|set| &set.examples).collect();
    let likenesses = likenesses(&examples)?.into_iter().collect::<Result<Vec<_>>>()?;
    let clips = clips(&paths.iter().map(|path| flattened(path)).collect::<Vec<_>>());
    let shares = [100 - args.val - args.test, args.val, args.test].map(|percent| f64::from(percent) / 100.0);
    let needed = shares.iter().filter(|&&share| share > 0.0).count();
    ensure!(
        clips.len() >= needed,
        "{needed} splits need as many clips, and there are {}; add footage, shorten `dataset frames --clip-length`{}",
        clips.len(),
        if needed > 2 { ", or give --test 0" } else { "" }
    );

    let mut splits = [const { Vec::new() }; 3];
    let tallies: Vec<_> = clips.iter().map(|clip| tally(clip.iter().map(|&at| examples[at]), classes.len())).collect();
    for (clip, split) in clips.iter().zip(deal(&tallies, shares, args.seed)) {
        splits[split as usize].extend_from_slice(clip);
    }
    let left_out = drop_twins(&mut splits, &likenesses);
    for split in [Split::Train, Split::Val] {
        let is_labelled = splits[split as usize].iter().any(|&at| !examples[at].labels.is_empty());
        ensure!(is_labelled, "no labels are left for {}: the clips are too few or too alike", split.name());
    }

    let mut names = Names::default();
    for (split, &at) in Split::ALL.iter().zip(&splits).flat_map(|(split, all)| all.iter().map(move |at| (split, at))) {
        store(examples[at], classes.len(), &args.out, split.name(), &names.unique(&paths[at]))?;
    }
    // Written last, so that a set that was cut short is never taken for whole.
    let folders = Split::ALL.into_iter().filter(|&split| !splits[split as usize].is_empty()).map(Split::name);
    let folders: String = folders.map(|name| format!("{name}: images/{name}\n")).collect();
    let lookalike = examples.iter().any(|example| !example.lookalikes.is_empty()).then_some(classes::LOOKALIKE);
    let listed: Vec<_> = classes.iter().map(String::as_str).chain(lookalike).collect();
    write(&args.out.join("data.yaml"), format!("{folders}names: {}\n", serde_json::to_string(&listed)?))?;

    let balance = Balance::new(&classes, splits.each_ref().map(|all| all.iter().map(|&at| examples[at]).collect()));
    balance.shortages().iter().for_each(|shortage| log::warn!("{shortage}"));
    let (clips, out) = (clips.len(), args.out.display());
    Ok(writeln!(
        io::stdout(),
        "{balance}\n{out}: {clips} clips; {left_out} twins of another split's pictures left out"
    )?)
}

fn read(args: &Args) -> Result<(Vec<Collection>, Vec<String>)> {
    let sets = args.labels.iter().map(|path| Collection::read(path, args.pictures.as_deref())?.sound());
    let mut sets = sets.collect::<Result<Vec<_>>>()?;
    let dropped: Vec<_> = args.drop.iter().map(|name| classes::tidy(name)).collect();
    for name in args.rename.iter().map(|(old, _)| old).chain(&dropped) {
        ensure!(sets.iter().any(|set| set.classes.contains(name)), "there is no class {name:?} to rename or drop");
    }
    for set in &mut sets {
        set.rename(|name| {
            let new = args.rename.iter().find(|(old, _)| old == name).map_or(name, |(_, new)| new);
            dropped.iter().all(|dropped| dropped != name).then(|| new.into())
        });
    }
    let classes = Collection::unite(&mut sets)?;
    Ok((sets, classes))
}

/// A picture's path within its export. CVAT numbers each video's frames alike, so those get the export's name too.
fn within(set: &Collection, example: &Example, args: &Args) -> PathBuf {
    let mut roots = args.pictures.iter().chain([&set.root]);
    let path = roots.find_map(|root| example.path.strip_prefix(root).ok());
    let path = path.unwrap_or(example.path.file_name().unwrap_or_default().as_ref());
    if Series::of(&flattened(path)) != Series::Clip("") {
        return path.into();
    }
    let place = args.labels.iter().position(|source| *source == set.source).unwrap_or_default();
    Path::new(&format!("video{}", place + 1)).join(path)
}

/// The places of the pictures that must stay together.
fn clips(names: &[String]) -> Vec<Vec<usize>> {
    let mut by_series = BTreeMap::<_, Vec<_>>::new();
    names.iter().enumerate().for_each(|(at, name)| by_series.entry(Series::of(name)).or_default().push(at));
    let (mut clips, mut running) = (Vec::<Vec<_>>::new(), None);
    for (series, pictures) in by_series {
        let name = if let Series::Numbered(name, _) = series { Some(name) } else { None };
        match clips.last_mut() {
            Some(run) if name.is_some() && name == running && run.len() < names.len() / RUNS => run.extend(pictures),
            _ => clips.push(pictures),
        }
        running = name;
    }
    clips
}

/// The number of pictures, and then of each class's boxes.
fn tally<'a>(examples: impl Iterator<Item = &'a Example>, classes: usize) -> Vec<f64> {
    let mut tally = vec![0.0; 1 + classes];
    for example in examples {
        tally[0] += 1.0;
        example.labels.iter().for_each(|label| tally[1 + label.class] += 1.0);
    }
    tally
}

/// A split for each clip, such that the pictures and each class's boxes fall near the wanted shares.
fn deal(clips: &[Vec<f64>], shares: [f64; 3], seed: u64) -> Vec<Split> {
    let totals: Vec<f64> = (0..clips[0].len()).map(|of| clips.iter().map(|clip| clip[of]).sum()).collect();
    let (mut rng, mut order) = (StdRng::seed_from_u64(seed), Vec::from_iter(0..clips.len()));
    let deals = (0..DEALS).map(|_| {
        order.shuffle(&mut rng);
        let (mut dealt, mut held) = (vec![Split::Train; clips.len()], [(); 3].map(|()| vec![0.0; totals.len()]));
        for &clip in &order {
            let wanted = Split::ALL.into_iter().filter(|&split| shares[split as usize] > 0.0);
            let mut empty = wanted.clone().filter(|&split| held[split as usize][0] == 0.0);
            let has_room =
                |&split: &Split| held[split as usize][0] + clips[clip][0] / 2.0 <= shares[split as usize] * totals[0];
            dealt[clip] = empty.next().or(wanted.rev().find(has_room)).unwrap_or(Split::Train);
            held[dealt[clip] as usize].iter_mut().zip(&clips[clip]).for_each(|(held, count)| *held += count);
        }
        // A class that is missing from a split cannot be learnt, chosen by or judged: worst first.
        let splits = held.iter().zip(shares).zip([8.0, 3.0, 1.5]).filter(|((_, share), _)| *share > 0.0);
        let errors = splits.flat_map(|((held, share), if_missing)| {
            let present = held.iter().zip(&totals).filter(|(_, total)| **total > 0.0);
            present.map(move |(&held, total)| if held == 0.0 { if_missing } else { (held / total - share).abs() })
        });
        (errors.sum::<f64>(), dealt)
    });
    deals.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, dealt)| dealt).unwrap_or_default()
}

/// Takes out of each split the twins of an earlier one's pictures, and counts them.
fn drop_twins(splits: &mut [Vec<usize>; 3], likenesses: &[Likeness]) -> usize {
    let mut earlier = Vec::new();
    for split in splits {
        let own: Vec<_> = split.iter().map(|&at| likenesses[at].clone()).collect();
        let mut twins = twins(&own, &earlier).into_iter();
        split.retain(|_| twins.next() == Some(None));
        earlier.extend(split.iter().map(|&at| likenesses[at].clone()));
    }
    likenesses.len() - earlier.len()
}

fn store(example: &Example, lookalike_class: usize, out: &Path, split: &str, name: &str) -> Result<()> {
    let folder = out.join("images").join(split);
    let picture = folder.join(name).with_added_extension(example.path.extension().unwrap_or_default());
    let copied = fs::create_dir_all(&folder).and_then(|()| fs::copy(&example.path, &picture));
    copied.with_context(|| format!("writing {}", picture.display()))?;
    let lookalikes = example.lookalikes.iter().map(|&rect| Label { class: lookalike_class, rect });
    let boxes: Vec<_> = example.labels.iter().copied().chain(lookalikes).collect();
    write(&out.join("labels").join(split).join(format!("{name}.txt")), labels::format(&boxes))
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    #[test]
    fn a_deal_fills_every_split_near_its_share_and_spreads_a_rare_class() {
        let mut rng = StdRng::seed_from_u64(1);
        for count in (3..60).step_by(4) {
            let mut clip = |index| {
                let pictures = f64::from(rng.random_range(5..30));
                vec![pictures, 4.0 * pictures, if index < 3 { 5.0 } else { 0.0 }]
            };
            let clips: Vec<_> = (0..count).map(&mut clip).collect();
            let dealt = deal(&clips, [0.7, 0.15, 0.15], count as u64);
            assert!(Split::ALL.iter().all(|split| dealt[..3].contains(split)), "{dealt:?}");
            let pictures =
                |split| clips.iter().zip(&dealt).filter(|(_, own)| **own == split).map(|(clip, _)| clip[0]).sum();
            let [train, val, test]: [f64; 3] = Split::ALL.map(pictures);
            assert!(count < 20 || (train / (train + val + test) - 0.7).abs() < 0.07, "{train} {val} {test}");
        }
    }

    #[test]
    fn clips_stay_whole_and_numbered_pictures_go_in_runs() {
        let names = (0..60).map(|index| format!("IMG_{index}")).chain((0..40).map(|index| format!("a_frame_{index}")));
        let runs = clips(&names.collect::<Vec<_>>());
        assert_eq!((runs.len(), runs[0].len(), &runs[2][..]), (13, 40, &[5, 6, 7, 8, 9][..]));
    }
}
