// The dialog that renames, describes, merges or removes a class.

import { changeClasses } from "./commands.js";
import { byId, counted, show } from "./dom.js";
import { store } from "./store.js";
import { plain } from "./typing.js";
import { tally } from "./views.js";

const [dialog, nameInput, sentenceInput] = ["editor", "class-name", "class-sentence"].map(byId);

export function edit({ name, sentence }) {
  const examples = counted(tally().get(name).examples.length, "example");
  [nameInput.value, sentenceInput.value] = [name, sentence];
  nameInput.oninput = () => {
    const other = store.classes.find((each) => each !== name && plain(each) === plain(nameInput.value));
    show("merging", other && `There is a class of that name already. It will get this one's ${examples}.`);
    show("save-class", other ? "Merge" : "Save");
  };
  nameInput.oninput();
  byId("editor-form").onsubmit = () => changeClasses("edit", { name, to: nameInput.value, sentence: sentenceInput.value });
  byId("remove-class").onclick = () => {
    dialog.close();
    show("removal-text", `Remove ${name}, and the labels of its ${examples}? No file is deleted, and Undo brings them back.`);
    byId("removal-form").onsubmit = () => changeClasses("remove", { name });
    byId("removal").showModal();
  };
  byId("make-good").hidden = store.state.job !== "good" || store.state.good === name || store.state.given;
  byId("make-good").onclick = () => {
    dialog.close();
    changeClasses("job", { job: "good", good: name });
  };
  dialog.showModal();
  nameInput.select();
}
