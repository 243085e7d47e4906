// Adding examples from files or folders. They travel beside the commands, so that labelling goes on meanwhile.

import { assign } from "./commands.js";
import { byId, number, show } from "./dom.js";
import { listing } from "./listing.js";
import { post } from "./requests.js";
import { attempt, store } from "./store.js";

const [BATCH_BYTES, BATCH_FILES, LARGEST_BYTES] = [8e6, 16, 100e6];
const CLUTTER = /^(\..*|thumbs\.db|desktop\.ini|@eadir|__macosx)$/i;
const progress = { done: 0, total: 0 };

export const uploading = () => progress.total > 0;

function count(done, total) {
  progress.done += done;
  progress.total += total;
  if (progress.done === progress.total) progress.done = progress.total = 0;
  show("uploading", uploading() && `Adding examples: ${number(progress.done)} of ${number(progress.total)}`);
}

// Each file as `{file, folders}`, with the names of the folders above it.
async function walk(entry, folders = []) {
  if (entry.isFile) return [{ file: await new Promise((...ways) => entry.file(...ways)), folders }];
  const [reader, found] = [entry.createReader(), []];
  for (let some; (some = await new Promise((...ways) => reader.readEntries(...ways))).length; ) {
    for (const each of some) found.push(...(await walk(each, [...folders, entry.name])));
  }
  return found;
}

async function dropped({ items }) {
  const files = [...items].filter(({ kind }) => kind === "file");
  const walks = files.map((item) => (item.webkitGetAsEntry() ? walk(item.webkitGetAsEntry()) : [{ file: item.getAsFile(), folders: [] }]));
  return (await Promise.all(walks)).flat();
}

// Several folders are a class each, and so are those inside a single one.
async function withClasses(found) {
  const tops = new Set(found.map(({ folders }) => folders[0]));
  const depth = tops.size === 1 && found.some(({ folders }) => folders.length > 1) ? 1 : 0;
  const folders = [...new Set(found.flatMap((each) => each.folders[depth] ?? []))].sort();
  if (!folders.length) throw new Error("Drop photos on a class, or drop a folder that is named after one.");
  const names = await post("folder_classes", { folders });
  const classes = new Map(folders.map((folder, place) => [folder, names[place]]));
  return found.map(({ file, folders: above }) => ({ file, name: classes.get(above[depth]), folder: above[depth] ?? "" }));
}

function nextBatch(waiting) {
  let [size, length] = [0, 0];
  while (length < Math.min(waiting.length, BATCH_FILES) && (size += waiting[length].file.size) < BATCH_BYTES) length += 1;
  return waiting.splice(0, length || 1);
}

async function keep(examples) {
  const [labels, skipped, waiting] = [new Map(), [], [...examples]];
  count(0, waiting.length);
  while (waiting.length) {
    const [batch, form] = [nextBatch(waiting), new FormData()];
    for (const { file } of batch) form.append("file", file);
    const failed = (error) => batch.map(() => ({ error }));
    const tooLarge = batch[0].file.size > LARGEST_BYTES;
    const replies = tooLarge ? failed("too large to upload") : await post("upload", form).catch(({ message }) => failed(message));
    for (const [place, { id, error }] of replies.entries()) {
      const { file, name } = batch[place];
      const others = labels.get(id)?.filter((each) => each !== name) ?? [];
      if (error) skipped.push(`${file.name}: ${error}`);
      else if (others.length && store.state.job !== "tags") skipped.push(`${file.name}: it is in ${others[0]} too`);
      else labels.set(id, [...others, name]);
    }
    count(batch.length, 0);
  }
  return [labels, skipped];
}

function add(finding, name) {
  attempt(async () => {
    const found = (await finding).filter(({ file, folders }) => ![...folders, file.name].some((part) => CLUTTER.test(part)));
    const examples = name ? found.map(({ file }) => ({ file, name, folder: "" })) : await withClasses(found);
    const loose = examples.filter((each) => !each.name).map(({ file }) => `${file.name}: in no class's folder`);
    const named = examples.filter((each) => each.name).sort((one, other) => one.folder.localeCompare(other.folder));
    const [labels, skipped] = await keep(named);
    await assign([...labels], { book: store.labels, whole: store.state.job !== "tags", create: !name });
    if (!store.folder && labels.size) listing.show({ kind: "examples" });
    const left = [...skipped, ...loose];
    if (left.length) throw new Error(`${number(left.length)} not added. ${left.slice(0, 3).join("; ")}${left[3] ? "; …" : ""}`);
  });
}

// Without a class's `name`, it asks for a folder.
export function browse(name) {
  const input = byId(name ? "files" : "folder-files");
  const listed = (file) => ({ file, folders: file.webkitRelativePath.split("/").slice(0, -1) });
  Object.assign(input, { value: "", onchange: () => add([...input.files].map(listed), name) }).click();
}

// Without a class's `name`, folders give theirs.
export function acceptDrops(element, name) {
  element.ondragover = (event) => {
    event.preventDefault();
    event.stopPropagation();
    element.classList.add("dropping");
  };
  element.ondragleave = () => element.classList.remove("dropping");
  element.ondrop = (event) => {
    event.preventDefault();
    event.stopPropagation();
    element.classList.remove("dropping");
    add(dropped(event.dataTransfer), name);
  };
}
