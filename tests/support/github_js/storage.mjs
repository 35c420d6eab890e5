// The artifact and cache actions, on the libraries that GitHub's own use. No registry has those.
import { appendFileSync, statSync } from "node:fs";
import path from "node:path";
import artifacts from "@actions/artifact";
import * as cache from "@actions/cache";
import * as core from "@actions/core";
import * as glob from "@actions/glob";
import { minimatch } from "minimatch";

const input = (name) => core.getInput(name, { required: name === "key" });

async function upload() {
  const options = { excludeHiddenFiles: !core.getBooleanInput("include-hidden-files") };
  const search = await glob.create(core.getInput("path", { required: true }), options);
  const files = (await search.glob()).filter((each) => !statSync(each).isDirectory());
  if (!files.length) {
    if (input("if-no-files-found") === "error") throw new Error(`No files were found in ${input("path")}`);
    return {};
  }
  const starts = search.getSearchPaths();
  let root = starts[0] === files[0] ? path.dirname(files[0]) : starts[0];
  while (!starts.every((each) => `${each}/`.startsWith(`${root}/`)) && root !== "/") root = path.dirname(root);
  if (core.getBooleanInput("overwrite")) await artifacts.deleteArtifact(input("name")).catch(() => {});
  const compressionLevel = Number(input("compression-level"));
  await artifacts.uploadArtifact(input("name"), files, root, { compressionLevel });
  return {};
}

async function download() {
  const target = path.resolve(input("path"));
  const found = input("name")
    ? [(await artifacts.getArtifact(input("name"))).artifact]
    : (await artifacts.listArtifacts({ latest: true })).artifacts.filter((each) =>
        minimatch(each.name, input("pattern") || "*"),
      );
  const isFlat = found.length === 1 || core.getBooleanInput("merge-multiple");
  for (const each of found) {
    await artifacts.downloadArtifact(each.id, { path: isFlat ? target : path.join(target, each.name) });
  }
  return { "download-path": target };
}

async function restore() {
  const others = core.getMultilineInput("restore-keys");
  const options = { lookupOnly: core.getBooleanInput("lookup-only") };
  const key = await cache.restoreCache(core.getMultilineInput("path"), input("key"), others, options);
  const hit = key ? { "cache-hit": `${key === input("key")}`, "cache-matched-key": key } : {};
  return { "cache-primary-key": input("key"), ...hit };
}

async function save() {
  await cache.saveCache(core.getMultilineInput("path"), input("key")).catch(core.warning);
  return {};
}

const ACTIONS = {
  "actions/upload-artifact": upload,
  "actions/download-artifact": download,
  "actions/cache/restore": restore,
  "actions/cache/save": save,
};

export async function main(action, names) {
  // The libraries take any other server for Enterprise Server, and refuse it. They never call this one.
  delete process.env.GITHUB_SERVER_URL;
  try {
    const outputs = await ACTIONS[action]();
    for (const [name, value] of Object.entries(outputs)) core.setOutput(name, value);
    const call = { action, ...Object.fromEntries(names.map((name) => [name, input(name)])), ...outputs };
    const log = path.join(process.env.STAND_IN_STORE, `calls-${process.env.GITHUB_RUN_ID}.jsonl`);
    appendFileSync(log, `${JSON.stringify(call)}\n`);
  } catch (error) {
    core.setFailed(error.message);
  }
  process.exit();
}
