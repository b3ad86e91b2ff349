//! Starting from other weights.

use std::{fs, process::Command};

use herdcam_train::{
    checkpoint::Checkpoint,
    evaluate::pictures,
    net::{Architecture, Eager, Network},
    transfer::start_from,
};
use tch::{Device, Tensor};
use vision::Size;

use crate::support::{DPAP, seeded, succeed};

const SIZE: Size = Size::new(160, 96);

fn network(architecture: Architecture, classes: &[&str]) -> Network {
    seeded(|| Network::new(architecture, classes.iter().map(|&name| name.into()).collect(), Device::Cpu))
}

/// A row of logits for each class.
fn logits(network: &Network) -> Tensor {
    let picture = pictures(&sim::Pasture::new(1, SIZE).render(), SIZE);
    tch::no_grad(|| network.predict(&mut { Eager::EXACT }, &picture).lead.classes.get(0).tr())
}

#[test]
fn classes_that_remain_score_as_before_and_a_new_one_as_their_mean() {
    let file = testkit::root().join("models/dpap-yolov11n.safetensors");
    let before = logits(&Checkpoint::read(&file).unwrap().network(Device::Cpu).unwrap());
    let network = network(DPAP, &["standing", "drinking", "lie"]);
    assert_eq!(start_from(&network, None, &file).unwrap(), ["dpap-yolov11n"]);
    let expected = Tensor::stack(&[before.get(2), before.mean_dim(0, false, None), before.get(1)], 0);
    assert!(logits(&network).allclose(&expected, 1e-4, 1e-4, false));
}

#[test]
fn a_pickle_is_refused_with_a_command_that_converts_it() {
    let script = "import cv2, torch
from ultralytics.nn.tasks import DetectionModel
picture = torch.from_numpy(cv2.imread('picture.png')[..., ::-1].copy()).permute(2, 0, 1)[None] / 255
model = DetectionModel('yolo11n.yaml', nc=2, verbose=False).requires_grad_(False)
model.names = {0: 'Lying', 1: 'Eating'}
for layer in model.modules():
    layer.momentum = 1.0
model.train()(torch.cat([picture, picture.flip(3), 1 - picture]))
torch.save({'model': model, 'train_args': {}}, 'yolo11n.pt')
print(model.eval()(picture)[1]['scores'].flatten().tolist())";
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    let shell = |line: &str, argument: &str| {
        let mut shell = Command::new("sh");
        shell.current_dir(&folder).env("YOLO_OFFLINE", "true").env("YOLO_CONFIG_DIR", folder.path());
        succeed(shell.args(["-c", line, "sh", argument]))
    };
    sim::Pasture::new(1, SIZE).render().save(at("picture.png")).unwrap();
    let theirs: Vec<f32> = serde_json::from_str(shell("python -c \"$1\"", script).lines().last().unwrap()).unwrap();

    let plain = network(Architecture::default(), &["eat", "lie"]);
    let error = format!("{:#}", start_from(&plain, None, &at("yolo11n.pt")).unwrap_err());
    let command = error.split_once("convert it: ").unwrap().1;
    shell(&command.replace("FILE.pt", "yolo11n.pt"), "");
    let dynamic = network(Architecture { dynamic_conv: true, ..Architecture::default() }, &["eat", "lie"]);
    for network in [&plain, &dynamic] {
        assert_eq!(start_from(network, None, &at("yolo11n.safetensors")).unwrap(), ["Ultralytics weights"]);
        assert!(logits(network).allclose(&Tensor::from_slice(&theirs).view([2, -1]).flip(0), 1e-3, 1e-3, false));
    }

    fs::write(at("empty.safetensors"), b"\x02\0\0\0\0\0\0\0{}").unwrap();
    let error = format!("{:#}", start_from(&plain, None, &at("empty.safetensors")).unwrap_err());
    assert!(error.contains("only 0% of the recipe's network is in it"), "{error}");
}
