// Cargo's runner for wasm32-wasip1: node wasi.mjs PROGRAM ARGUMENT..
import { readFileSync } from "node:fs";
import { dirname } from "node:path";
import { argv, env } from "node:process";
import { WASI } from "node:wasi";

const args = argv.slice(2);
const traces = dirname(env.FUSED_TEST_TRACE);
const wasi = new WASI({ version: "preview1", args, env, preopens: { [traces]: traces }, returnOnExit: true });
const imports = { wasi_snapshot_preview1: wasi.wasiImport };
const { instance } = await WebAssembly.instantiate(readFileSync(args[0]), imports);
process.exitCode = wasi.start(instance);
