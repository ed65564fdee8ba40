const element = (id) => document.getElementById(id);

function place(id, x, y) {
  const [left, right, top, bottom] = element(id).dataset.box.split(" ").map(Number);
  element(id).setAttribute("cx", left + x * (right - left));
  element(id).setAttribute("cy", bottom + y * (top - bottom));
}

function update() {
  const i = Number(element("slider").value);
  const tp = counts.hits[i], fp = counts.alarms[i];
  const fn = counts.hits[0] - tp, tn = counts.alarms[0] - fp; // threshold 0 flags every row
  const precision = tp / (tp + fp) || 0, recall = tp / (tp + fn) || 0, f1 = (2 * tp) / (2 * tp + fp + fn) || 0;
  for (const [id, rows] of Object.entries({ tp, fp, fn, tn })) element(id).textContent = rows.toLocaleString("en");
  for (const [id, score] of Object.entries({ precision, recall, f1 })) element(id).textContent = score.toFixed(3);
  element("threshold").textContent = counts.thresholds[i].toFixed(4);
  place("on-pr", recall, precision);
  place("on-f1", counts.thresholds[i], f1);
}

element("slider").addEventListener("input", update);
update();
