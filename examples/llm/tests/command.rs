//! What the command says about bad input. `test_transformers.py` checks its results.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::thread::JoinHandle;
use std::{fs, thread};

use candle_core::{Device, Tensor};
use serde_json::{Value, json};

/// A folder with a model of no layers and two words, which repeats the last word.
struct Folder(PathBuf);

impl Folder {
    fn new(name: &str, changes: &Value) -> Self {
        let folder = Self(Path::new(env!("CARGO_TARGET_TMPDIR")).join(name));
        fs::create_dir_all(&folder.0).unwrap();
        let mut config = json!({
            "model_type": "llama", "hidden_act": "silu", "vocab_size": 2, "hidden_size": 2,
            "intermediate_size": 2, "num_hidden_layers": 0, "num_attention_heads": 1,
            "rms_norm_eps": 1e-5, "tie_word_embeddings": true, "max_position_embeddings": 4,
        });
        for (key, value) in changes.as_object().unwrap() {
            config[key] = value.clone();
        }
        let tokenizer = json!({
            "pre_tokenizer": {"type": "Whitespace"},
            "model": {"type": "WordLevel", "vocab": {"tick": 0, "tock": 1}, "unk_token": "tick"},
        });
        folder.write("config.json", &config.to_string());
        folder.write("tokenizer.json", &tokenizer.to_string());
        folder.write_weights(1.0);
        folder
    }

    fn write(&self, file: &str, text: &str) {
        fs::write(self.0.join(file), text).unwrap();
    }

    fn write_weights(&self, norm: f32) {
        let identity = Tensor::new(&[[1f32, 0.0], [0.0, 1.0]], &Device::Cpu).unwrap();
        let norm = Tensor::new(&[norm; 2], &Device::Cpu).unwrap();
        let weights = [
            ("model.embed_tokens.weight", identity),
            ("model.norm.weight", norm),
        ];
        candle_core::safetensors::save(&HashMap::from(weights), self.0.join("model.safetensors"))
            .unwrap();
    }

    fn run(&self, args: &[&str]) -> Output {
        llm()
            .arg("--model")
            .arg(&self.0)
            .args(args)
            .output()
            .unwrap()
    }
}

fn llm() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_llm"));
    command.env_remove("RUST_BACKTRACE");
    command
}

#[track_caller]
fn assert_refused(output: &Output, message: &str) {
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(matches!(output.status.code(), Some(1 | 2)), "{output:?}");
    assert!(
        said.starts_with("error: ") && said.contains(message),
        "{said}"
    );
    assert_eq!(said.lines().count(), 1, "{said}");
}

#[test]
fn generation_stops_at_the_limit_the_context_or_the_end_token() {
    let folder = Folder::new("good", &json!({}));
    assert_eq!(
        folder.run(&["--raw", "--tokens=2", "tock"]).stdout,
        b"tock tock\n"
    );
    assert_eq!(folder.run(&["--raw", "tock tock tick"]).stdout, b"tick\n");
    let folder = Folder::new("ending", &json!({"eos_token_id": [7, 1]}));
    assert_eq!(folder.run(&["--raw", "tock"]).stdout, b"\n");
}

#[test]
fn the_seed_chooses_the_draws() {
    let folder = Folder::new("drawing", &json!({"max_position_embeddings": 64}));
    let answer = |seed| {
        folder
            .run(&["--raw", "--temperature=5", seed, "tock"])
            .stdout
    };
    assert_eq!(answer("--seed=1"), answer("--seed=1"));
    assert_ne!(answer("--seed=1"), answer("--seed=2"));
}

#[test]
fn bad_arguments() {
    let folder = Folder::new("arguments", &json!({}));
    for (args, message) in [
        (&[][..], "no prompt"),
        (&["two", "prompts"], "unexpected argument"),
        (&["--tokens=many", "tick"], "\"many\""),
        (&["--tokens=0", "tick"], "at least 1"),
        (&["--temperature=-1", "tick"], "not negative"),
        (&["--temperature=NaN", "tick"], "must be finite"),
        (&["--model=./absent", "tick"], "neither a folder nor"),
        (&["tick"], "use --raw"),
        (&["--raw", " "], "has no tokens"),
        (&["--raw", "tick tock tick tock"], "context of 4"),
    ] {
        assert_refused(&folder.run(args), message);
    }
}

#[test]
fn unsupported_models() {
    for (changes, message) in [
        (
            json!({"model_type": "gpt2"}),
            "\"gpt2\", but only \"llama\"",
        ),
        (json!({"hidden_act": "gelu"}), "`hidden_act`"),
        (json!({"mlp_bias": true}), "biases"),
        (
            json!({"rope_scaling": {"rope_type": "llama3"}}),
            "scaled rotary",
        ),
        (json!({"rope_scaling": {"type": "linear"}}), "scaled rotary"),
        (json!({"num_attention_heads": 0}), "nonzero"),
        (json!({"num_key_value_heads": 2}), "evenly"),
        (json!({"head_dim": 3}), "3 wide"),
        (
            json!({"vocab_size": 3}),
            "shape mismatch for model.embed_tokens.weight",
        ),
        (
            json!({"num_hidden_layers": 1}),
            "cannot find tensor model.layers.0",
        ),
    ] {
        assert_refused(
            &Folder::new("unsupported", &changes).run(&["--raw", "tick"]),
            message,
        );
    }
}

#[test]
fn damaged_and_missing_files() {
    let folder = Folder::new("damaged", &json!({}));
    let refused = |message: &str| assert_refused(&folder.run(&["--raw", "tick"]), message);
    folder.write_weights(f32::NAN);
    refused("not finite");
    for file in ["model.safetensors", "tokenizer.json", "config.json"] {
        folder.write(file, "{ cut short");
        refused(&format!("{file}: "));
        fs::remove_file(folder.0.join(file)).unwrap();
        refused(&format!("has no {file}"));
    }
}

/// Answers one request with each of `responses`, in order, and then stops listening.
fn serve(responses: Vec<Vec<u8>>) -> (String, JoinHandle<Vec<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let answer = move |response: Vec<u8>| {
        let (mut client, _) = listener.accept().unwrap();
        let lines = BufReader::new(&client).lines().map(Result::unwrap);
        let mut request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        client.write_all(&response).unwrap();
        request.remove(0)
    };
    (
        address,
        thread::spawn(|| responses.into_iter().map(answer).collect()),
    )
}

#[test]
fn only_whole_downloads_are_kept() {
    let folder = Folder::new("hub", &json!({}));
    let response = |status: &str, file: &str| {
        let body = fs::read(folder.0.join(file)).unwrap();
        let length = body.len();
        let head = format!("HTTP/1.1 {status}\r\nContent-Length: {length}\r\n\r\n");
        [head.into_bytes(), body].concat()
    };
    let weights = response("200 OK", "model.safetensors");
    let (hub, requests) = serve(vec![
        response("404 Not Found", "config.json"),
        response("200 OK", "config.json"),
        response("200 OK", "tokenizer.json"),
        weights[..weights.len() - 1].to_vec(),
        weights,
    ]);
    let home = tempfile::tempdir().unwrap();
    let mut command = llm();
    command
        .env_clear()
        .env("HOME", home.path())
        .env("HF_ENDPOINT", hub);
    command.args(["--model=owner/model", "--raw", "--tokens=1", "tock"]);
    let mut run = || command.output().unwrap();

    assert_refused(&run(), "status code 404");
    assert_refused(&run(), "downloading its model.safetensors failed");
    assert_eq!(run().stdout, b"tock\n");
    assert_eq!(run().stdout, b"tock\n");
    let last = requests.join().unwrap().pop().unwrap();
    assert_eq!(
        last,
        "GET /owner/model/resolve/main/model.safetensors HTTP/1.1"
    );
}
