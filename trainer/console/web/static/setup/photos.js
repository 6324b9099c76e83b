// Recording frames from the camera, and uploading photos and videos.

import { post, upload } from "../api.js";
import { ask, el, field, options, redraw, show } from "../dom.js";
import { drawStep } from "../job.js";
import { count, number } from "../words.js";
import { jobLine } from "./jobs.js";

const LISTED_PROBLEMS = 5;
const USUAL_FRAMES = { product: 100, class: 20, belt: 20 };

const megabytes = (bytes) => `${number(bytes / 2 ** 20)} MB`;

export function photosStep(setup) {
  const [job, videoJob] = [jobLine(setup, "record", "Stop"), jobLine(setup, "video", "Stop")];
  const [totals, advice, limits, uploading] = [
    el("div", { class: "buttons" }),
    el("p"),
    el("small"),
    el("div", { class: "step" }),
  ];
  const subject = el("select", { onchange: chose });
  const name = el("input", { maxlength: 64, autocomplete: "off" });
  const named = field("Class", name);
  const frames = el("input", { type: "number", min: 1, class: "short" });
  let [busy, problems] = [false, []];

  function chose() {
    named.hidden = subject.value !== "class";
    frames.value = USUAL_FRAMES[subject.value];
  }

  function batch() {
    if (subject.value === "class" && !name.value.trim()) throw new Error("Type the class that these photos show.");
    return { empty_belt: subject.value === "belt", label: subject.value === "class" ? name.value : null };
  }

  function frameCount() {
    const [wanted, most] = [+frames.value, setup.state.limits.photos];
    if (Number.isInteger(wanted) && wanted >= 1 && wanted <= most) return wanted;
    throw new Error(`Give a number of frames from 1 to ${number(most)}.`);
  }

  /** Returns how many photos it added, and how many were repeats. */
  async function sendFile(file, values) {
    const { bytes, video_bytes, videos } = setup.state.limits;
    const isVideo = videos.some((suffix) => file.name.toLowerCase().endsWith(suffix));
    const [most, named] = [isVideo ? video_bytes : bytes, { ...values, name: file.name }];
    if (file.size > most) throw new Error(`${file.name}: is over ${megabytes(most)}.`);
    if (!file.size) throw new Error(`${file.name}: is empty.`);
    if (isVideo) return upload(`${setup.path}/videos`, { ...named, frames: frameCount() }, file);
    const { kept } = await upload(`${setup.path}/photos`, named, file);
    return { kept: +kept, repeats: +!kept };
  }

  async function send(files) {
    const values = batch();
    let [kept, repeats] = [0, 0];
    [busy, problems] = [true, []];
    draw(setup.state);
    for (const [done, file] of files.entries()) {
      if (setup.signal.aborted) return;
      show(uploading, drawStep({ title: "Uploading. Keep this page open", done, total: files.length }));
      try {
        const added = await sendFile(file, values);
        [kept, repeats] = [kept + added.kept, repeats + added.repeats];
      } catch (error) {
        problems.push(error.message);
      }
    }
    busy = false;
    const skipped = [
      repeats && `${count(repeats, "repeat")} skipped`,
      problems.length && `${number(problems.length)} refused`,
    ];
    show(
      uploading,
      el(
        "p",
        { class: problems.length ? "notice" : "notice done" },
        [`${count(kept, "photo")} added`, ...skipped].filter(Boolean).join(", "),
        ".",
      ),
      [...new Set(problems)].slice(0, LISTED_PROBLEMS).map((problem) => el("p", { class: "problem" }, problem)),
    );
    await setup.refresh();
  }

  const onchange = job.act(() => {
    const files = [...chooser.files];
    chooser.value = "";
    return files.length && send(files);
  });
  const chooser = el("input", { type: "file", multiple: true, hidden: true, onchange });
  const choose = el("button", { onclick: job.act(() => batch() && chooser.click()) }, "Upload photos or videos…");
  const onclick = job.act(() => (show(uploading), setup.start("record", { ...batch(), frames: frameCount() })));
  const record = el("button", { class: "primary", onclick }, "Record");

  function drawTotal(total, what, empty_belt) {
    const remove = () =>
      ask(
        `Remove ${count(total, "photo")} ${what}?`,
        el("p", {}, "Their labels go too. A trained model stays."),
        "Remove",
        () => post(`${setup.path}/photos/remove`, { empty_belt }).then(setup.refresh),
      );
    return el(
      "span",
      {},
      el("b", {}, count(total, "photo")),
      ` ${what} `,
      total > 0 && el("button", { class: "quiet", onclick: remove }, "Remove…"),
    );
  }

  function draw(state) {
    const { product, photos } = state;
    const objects = product.kind === "objects";
    if (!subject.options.length) {
      const subjects = [
        ["product", "Product as it comes"],
        ["class", "Only one class"],
        ...(objects ? [["belt", "The empty belt"]] : []),
      ];
      show(subject, options(subjects, objects && !photos.empty_belt ? "belt" : "product"));
      chose();
      show(
        advice,
        objects && "First record the belt running empty. ",
        "Record the product while the line runs. At least two thirds of it must be good.",
      );
      show(
        limits,
        "A video gives as many frames as you ask for, evenly spaced. Repeats are skipped. ",
        `A product takes ${number(state.limits.photos)} photos. `,
        `A photo may have ${megabytes(state.limits.bytes)}, and a video ${megabytes(state.limits.video_bytes)}.`,
      );
      chooser.accept = ["image/*,.tif,.tiff,.pgm,.ppm", ...state.limits.videos].join();
    }
    record.disabled = busy || !product.station || !!state.job?.running;
    choose.disabled = busy;
    job.draw(state);
    videoJob.draw(problems.includes(state.job?.error) ? {} : state); // the upload's own list has that one
    redraw(totals, photos, () => [
      drawTotal(photos.product, "of the product", false),
      objects && drawTotal(photos.empty_belt, "of the empty belt", true),
    ]);
  }

  const controls = el(
    "div",
    { class: "buttons" },
    field("They show", subject),
    named,
    field("Frames", frames),
    record,
    choose,
    chooser,
  );
  return { element: [advice, controls, limits, job.element, uploading, videoJob.element, totals], draw };
}
