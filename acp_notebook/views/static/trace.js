// Filters a saved diagram and steps through it. It needs no kernel.
if (!document.body.dataset.acpTrace) {
  document.body.dataset.acpTrace = "on";
  /** @param {Event} event */
  const act = (event) => {
    const control = /** @type {HTMLInputElement} */ (event.target);
    const trace = control.closest?.(".acp-controls")?.parentElement;
    const rows = Array.from(trace?.querySelectorAll("details") ?? []);
    if (event.type === "input") {
      const words = control.value.toLowerCase();
      for (const row of rows) row.hidden = !row.textContent?.toLowerCase().includes(words);
    } else if (control.type === "button") {
      const shown = rows.filter((row) => !row.hidden);
      const next = shown[shown.findIndex((row) => row.open) + Number(control.value)];
      if (next) for (const row of rows) row.open = row === next;
      trace?.classList.add("acp-stepping");
      next?.parentElement?.scrollTo({ top: next.offsetTop - 60 });
    }
  };
  document.addEventListener("input", act);
  document.addEventListener("click", act);
}
