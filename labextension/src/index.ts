// The plugin: the commands, the status bar's item and the side panel, for whichever notebook is current.

import { ILayoutRestorer, JupyterFrontEnd, JupyterFrontEndPlugin } from "@jupyterlab/application";
import { ICommandPalette } from "@jupyterlab/apputils";
import { IDocumentManager, IDocumentWidgetOpener } from "@jupyterlab/docmanager";
import { INotebookTracker, NotebookPanel } from "@jupyterlab/notebook";
import { ISettingRegistry } from "@jupyterlab/settingregistry";
import { IStatusBar } from "@jupyterlab/statusbar";

import { watchAnswers } from "./answers";
import { Attention } from "./attention";
import { addCommands, COMMANDS } from "./commands";
import { watchDetails } from "./details";
import { Editors } from "./editors";
import { Features } from "./features";
import { canPrompt } from "./prompts";
import { SidePanel } from "./side-panel";
import { StatusItem } from "./status";

const ID = "acp-notebook:plugin";

function activate(
  app: JupyterFrontEnd,
  notebooks: INotebookTracker,
  manager: IDocumentManager,
  opener: IDocumentWidgetOpener,
  palette: ICommandPalette | null,
  statusBar: IStatusBar | null,
  registry: ISettingRegistry | null,
  restorer: ILayoutRestorer | null,
): void {
  // By context, since two views of one notebook share its cells and its kernel connection.
  const byContext = new WeakMap<object, Features>();
  const current = () => (notebooks.currentWidget ? byContext.get(notebooks.currentWidget.context) : undefined);
  const inView = () => {
    const [link, panel] = [current()?.link, notebooks.currentWidget];
    return link && panel ? { link, panel } : undefined;
  };
  const attention = new Attention();
  void registry?.load(ID).then((settings) => {
    const apply = () => attention.setNotify(settings.composite.notify === true);
    settings.changed.connect(apply);
    apply();
  });
  const editors = new Editors(manager);
  const item = new StatusItem(app, () => current()?.link);
  const sidePanel = new SidePanel(app, () => (canPrompt(notebooks.currentWidget) ? current() : undefined));
  // Notebook 7 has no status bar, and one notebook to a page.
  const inToolbar = !statusBar || app.name === "Jupyter Notebook";

  const refresh = () => {
    item.refresh();
    item.setHidden(!canPrompt(notebooks.currentWidget));
    sidePanel.refresh();
    Object.values(COMMANDS).forEach((id) => app.commands.notifyCommandChanged(id));
  };

  const featuresFor = (panel: NotebookPanel) => {
    const features = new Features({ app, manager, editors, sidePanel }, panel);
    byContext.set(panel.context, features);
    attention.watch(features.link);
    features.link.changed.connect(refresh);
    panel.context.pathChanged.connect(refresh);
    return features;
  };

  const attach = (panel: NotebookPanel) => {
    (byContext.get(panel.context) ?? featuresFor(panel)).attach(panel);
    panel.model?.metadataChanged.connect(refresh);
    if (inToolbar) panel.toolbar.insertBefore("kernelName", "acp-status", item);
    void editors.watch(panel);
    refresh();
  };

  addCommands(app, notebooks, current, () => sidePanel.reveal());
  for (const command of Object.values(COMMANDS)) palette?.addItem({ command, category: "Agent" });
  if (!inToolbar) statusBar.registerStatusItem(ID, { item, align: "left", rank: 3, priority: 1 });
  watchAnswers(sidePanel.node, inView, manager, sidePanel);
  watchDetails(sidePanel.node, () => current()?.link);
  app.shell.add(sidePanel, "right", { rank: 50 });
  restorer?.add(sidePanel, sidePanel.id);
  opener.opened.connect((_, widget) => void editors.watch(widget));
  notebooks.forEach(attach);
  notebooks.widgetAdded.connect((_, panel) => attach(panel));
  notebooks.currentChanged.connect(refresh);
  refresh();
}

const plugin: JupyterFrontEndPlugin<void> = {
  id: ID,
  description: "The live notebook, prompt cells, edits in place and a side panel for ACP agents.",
  autoStart: true,
  requires: [INotebookTracker, IDocumentManager, IDocumentWidgetOpener],
  optional: [ICommandPalette, IStatusBar, ISettingRegistry, ILayoutRestorer],
  activate,
};

export default plugin;
