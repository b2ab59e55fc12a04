// Two browser behaviours that Streamlit has no setting for.
if (!window.whyrecReady) {
  window.whyrecReady = true;

  // One user action adds one history entry. Streamlit pushes one for the page and one for the query.
  let hasPendingAction = false;
  for (const type of ["click", "keydown"]) {
    addEventListener(type, () => { hasPendingAction = true; }, true);
  }
  addEventListener("popstate", () => { hasPendingAction = false; });
  const pushState = history.pushState.bind(history);
  history.pushState = (...args) => {
    if (hasPendingAction) pushState(...args); else history.replaceState(...args);
    hasPendingAction = false;
  };

  // Focus the search input of a picker when its popover opens.
  const MAX_FRAMES = 120;
  addEventListener("click", async ({ target }) => {
    const button = target.closest("[class*=st-key-picker_] [aria-expanded=false]");
    for (let frame = 0; button && frame < MAX_FRAMES; frame++) {
      await new Promise(requestAnimationFrame);
      const input = document.querySelector("[data-testid=stPopoverBody] [class*=st-key-search_] input");
      input?.focus();
      if (input && input === document.activeElement) return;
    }
  }, true);
}
