//! `herdcam-train dataset`, from videos to a data set that passes its own check.

use std::{
    collections::BTreeSet,
    fs,
    path::Path,
    process::{Command, Output},
    time::Duration,
};

use herdcam_train::data::{Collection, Dataset, Split};
use image::imageops;
use serde_json::Value;
use vision::{Rect, Size};

use crate::support::{CLASSES, dataset, succeed, trainer};

fn run(folder: &Path, words: &str) -> Command {
    let mut command = trainer();
    command.current_dir(folder).arg("dataset").args(words.split(' '));
    command
}

#[track_caller]
fn fail(command: &mut Command) -> (String, String) {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(status.code(), Some(1), "{stderr}");
    (stdout, stderr)
}

/// Twelve seconds of one camera: three moments, an hour apart, each shown for four seconds.
fn film(folder: &Path, name: &str, seed: u64) {
    let (stills, mut pasture) = (tempfile::tempdir().unwrap(), sim::Pasture::new(seed, Size::new(640, 360)));
    for moment in 0..3 {
        pasture.render().save(stills.path().join(format!("{moment}.bmp"))).unwrap();
        pasture.advance(Duration::from_hours(1));
    }
    fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
    let words = "-v error -framerate 1/4 -i %d.bmp -r 1 -c:v mpeg4 -q:v 3".split(' ');
    succeed(Command::new("ffmpeg").current_dir(&stills).args(words).arg(folder.join(name)));
}

#[test]
fn videos_become_frames_with_proposals_and_then_splits_that_share_no_clip() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    for (name, seed) in [("north/cam 1.mp4", 1), ("south/cam 1.mp4", 2), ("south/cam 2.MP4", 3)] {
        film(&folder.join("videos"), name, seed);
    }
    fs::copy(folder.join("videos/north/cam 1.mp4"), folder.join("videos/the same again.mp4")).unwrap();
    fs::write(folder.join("videos/broken.mp4"), "not a video").unwrap();

    let frames = "frames videos --out frames --classes Eating,lying,standing,a&<b>";
    let (printed, errors) = fail(&mut run(folder, frames));
    assert!(printed.contains("frames: 9 frames with") && printed.contains("15 near-duplicates"), "{printed}");
    assert!(errors.contains("broken.mp4: not a video") && errors.contains("1 of 5 inputs"), "{errors}");
    assert!(folder.join("frames/images/south-cam_2_frame_00004000.jpg").exists());
    assert!(fail(&mut run(folder, frames)).1.contains("frames is not an empty folder"));

    // Accepting every proposal in each tool gives the same labels.
    let tasks = fs::read_to_string(folder.join("frames/proposals/label-studio.json")).unwrap();
    fs::create_dir(folder.join("export")).unwrap();
    fs::write(folder.join("export/tasks.json"), tasks.replace("predictions", "annotations")).unwrap();
    let [sidecars, cvat, studio] = ["frames", "frames/proposals/cvat.xml", "export"].map(|source| {
        let mut found = Collection::read(&folder.join(source), Some(&folder.join("frames"))).unwrap();
        found.examples.sort_by(|a, b| a.path.cmp(&b.path));
        let labels = found.examples.iter().flat_map(|example| &example.labels);
        labels.map(|label| (found.classes[label.class].clone(), label.rect)).collect::<Vec<_>>()
    });
    assert!(sidecars.len() > 20, "{sidecars:?}");
    for other in [cvat, studio] {
        assert_eq!(other.len(), sidecars.len());
        assert!(other.iter().zip(&sidecars).all(|(a, b)| a.0 == b.0 && a.1.iou(b.1) > 0.99));
    }

    let output = run(folder, "split frames --out data --rename lying=lie --drop a&<b>").output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("9 pictures have the model's own proposals"));
    let data = Dataset::read(&folder.join("data")).unwrap();
    assert_eq!(data.classes, ["eating", "lie", "standing"]);
    for split in Split::ALL {
        let names = data.split(split).iter().map(|one| one.path.file_name().unwrap().to_str().unwrap());
        let clips: BTreeSet<_> = names.map(|name| name.split_once("_frame").unwrap().0).collect();
        assert_eq!((data.split(split).len(), clips.len()), (3, 1), "{split:?}");
    }
    assert!(succeed(&mut run(folder, "check data")).contains("twins across splits: 0"));

    // A download that lies beside both the frames and their copies in the data set.
    fs::rename(folder.join("export/tasks.json"), folder.join("tasks.json")).unwrap();
    assert!(succeed(&mut run(folder, "split tasks.json --pictures frames --out again")).contains("again: 3 clips"));
}

#[test]
fn check_names_every_fault_and_split_mends_the_leaks() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, data) = (folder.path(), dataset(&folder.path().join("data"), 8));
    let copy = |from: &str| image::open(data.join("images/train").join(from)).unwrap().into_rgb8();
    imageops::thumbnail(&copy("1.png"), 192, 192).save(data.join("images/val/stretched.jpg")).unwrap();
    imageops::flip_horizontal(&copy("2.png")).save(data.join("images/val/flipped.jpg")).unwrap();
    for (from, to) in [("train/3", "train/barn_frame_1"), ("val/1000", "val/barn_frame_2")] {
        for (kind, end) in [("images", "png"), ("labels", "txt")] {
            fs::rename(data.join(format!("{kind}/{from}.{end}")), data.join(format!("{kind}/{to}.{end}"))).unwrap();
        }
    }
    succeed(&mut run(folder, "split data --out mended --val 45 --test 0"));
    succeed(&mut run(folder, "check mended"));

    fs::write(data.join("labels/train/4.txt"), "0 0.5 0.5 0.1 0.1\n9 0.5 0.5 0.1 0.1\n0 64 64 9 9").unwrap();
    fs::write(data.join("images/train/5.png"), "cut short").unwrap();
    let (printed, error) = fail(&mut run(folder, "check data"));
    assert_eq!(error, "herdcam-train: 3 broken, 2 twins across splits, 1 divided clips\n");
    for finding in [
        "data/labels/train/4.txt: line 2: class 9",
        "data/labels/train/4.txt: line 3: 64 is not a fraction",
        "picture data/images/train/5.png",
        "data/images/train/1.png and data/images/val/stretched.jpg\n",
        "data/images/train/2.png and data/images/val/flipped.jpg, mirrored",
        "barn is in train and val",
        "2 pictures have no label file",
        "val has under 10 boxes of",
    ] {
        assert!(printed.contains(finding), "no {finding:?} in\n{printed}");
    }
    let report: Value = serde_json::from_str(&fail(&mut run(folder, "check data --json")).0).unwrap();
    assert_eq!(
        (&report["splits"]["val"]["pictures"], &report["splits"]["val"]["empty_scenes"]),
        (&6.into(), &2.into())
    );
}

#[test]
fn lookalikes_outlast_a_split_and_are_no_behaviour() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    dataset(&at("herd"), 12);
    fs::create_dir(at("rocks")).unwrap();
    sim::Pasture::new(99, Size::new(320, 192)).render().save(at("rocks/rock.png")).unwrap();
    fs::write(at("rocks/rock.txt"), "1 0.5 0.5 0.5 0.25").unwrap();
    fs::write(at("rocks/classes.txt"), "lie\nlookalike").unwrap();

    for words in ["split herd rocks --out data", "check data"] {
        let printed = succeed(&mut run(folder.path(), words));
        assert!(printed.contains("unclear") && !printed.contains("lookalike"), "{printed}");
    }
    let data = Dataset::read(&at("data")).unwrap();
    assert_eq!(data.classes, CLASSES);
    let examples = Split::ALL.iter().flat_map(|&split| data.split(split));
    let rocks: Vec<_> = examples.filter(|example| !example.lookalikes.is_empty()).collect();
    assert_eq!((rocks.len(), &rocks[0].labels[..]), (1, &[][..]));
    assert_eq!(rocks[0].lookalikes, [Rect::new(0.25, 0.375, 0.75, 0.625)]);
}
