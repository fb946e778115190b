// The commands behind the palette, the toolbar button, the shortcuts and the status bar's menu.

import { JupyterFrontEnd } from "@jupyterlab/application";
import { INotebookTracker } from "@jupyterlab/notebook";
import { LabIcon } from "@jupyterlab/ui-components";

import { connect, offerToConnect, share } from "./connecting";
import type { Features } from "./features";
import { Link } from "./link";
import { OptionChosen } from "./messages";
import { addPrompt, askAboutSelection, canPrompt, togglePrompt } from "./prompts";

export const COMMANDS = {
  add: "acp-notebook:add-prompt",
  toggle: "acp-notebook:toggle-prompt",
  ask: "acp-notebook:ask-about-cells",
  edit: "acp-notebook:edit-cell",
  panel: "acp-notebook:show-panel",
  connect: "acp-notebook:connect",
  focus: "acp-notebook:focus-turn",
  stop: "acp-notebook:stop",
  restart: "acp-notebook:restart",
  share: "acp-notebook:share",
  stopSharing: "acp-notebook:stop-sharing",
  board: "acp-notebook:show-board",
};
export const SET_OPTION = "acp-notebook:set-option";

export const promptIcon = new LabIcon({
  name: "acp-notebook:prompt",
  svgstr:
    '<svg xmlns="http://www.w3.org/2000/svg" width="16" viewBox="0 0 24 24">' +
    '<path class="jp-icon3" fill="#616161" fill-rule="evenodd" ' +
    'd="M2 3h20v15H8l-6 5zM4 5v13.7L7.3 16H20V5zM7 7.5h10v2H7zM7 11.5h7v2H7z"/></svg>',
});

const editIcon = new LabIcon({
  name: "acp-notebook:edit",
  svgstr:
    '<svg xmlns="http://www.w3.org/2000/svg" width="16" viewBox="0 0 24 24">' +
    '<path class="jp-icon3" fill="#616161" d="M3 17.2V21h3.8l11-11L14 6.2zM20.7 7a1 1 0 0 0 0-1.4l-2.3-2.3a1 1 0 0 0' +
    '-1.4 0l-1.9 1.8 3.8 3.8zM6 1 4.7 3.7 2 5l2.7 1.3L6 9l1.3-2.7L10 5 7.3 3.7z"/></svg>',
});

export function addCommands(
  app: JupyterFrontEnd,
  notebooks: INotebookTracker,
  features: () => Features | undefined,
  showPanel: () => void,
): void {
  const current = () => features()?.link;
  const add = (
    id: string,
    label: string,
    run: (link: Link) => unknown,
    enabled: (link: Link) => unknown,
    icon?: LabIcon,
  ) =>
    app.commands.addCommand(id, {
      label,
      caption: label,
      icon,
      describedBy: { args: { type: "object", properties: {} } },
      isEnabled: () => {
        const link = current();
        return Boolean(link && enabled(link));
      },
      execute: () => {
        const link = current();
        return link && enabled(link) ? run(link) : undefined;
      },
    });
  const editable = ({ panel }: Link) => canPrompt(panel) && !panel.model?.readOnly;
  const isWorking = ({ status }: Link) => status?.turns.length || status?.sharing?.state;
  const isShared = ({ status }: Link) => status?.sharing?.is_open;

  const addOne = async (link: Link) => {
    await addPrompt(link.panel, link.panel.content.activeCell);
    offerToConnect(link);
  };
  add(COMMANDS.add, "Add a Prompt Cell", addOne, editable, promptIcon);
  add(COMMANDS.toggle, "Toggle Prompt Cell", (link) => togglePrompt(link.panel), editable);
  add(COMMANDS.ask, "Ask about These Cells", (link) => askAboutSelection(link.panel), editable);
  const edit = () => {
    const { currentWidget: panel, activeCell: cell } = notebooks;
    return panel && cell && features()?.editCell(panel, cell);
  };
  const canEdit = (link: Link) => editable(link) && !notebooks.activeCell?.readOnly;
  add(COMMANDS.edit, "Edit This Cell with the Agent", edit, canEdit, editIcon);
  add(COMMANDS.panel, "Ask on the Side, or See the History", showPanel, ({ panel }) => canPrompt(panel));
  add(COMMANDS.connect, "Connect to an Agent…", (link) => connect(link), editable);
  add(COMMANDS.focus, "Answer the Agent, or Add to Its Turn", () => features()?.questions.focus(), isWorking);
  add(
    COMMANDS.stop,
    "Stop the Agent",
    (link) => link.send("StopClicked", {}),
    isWorking,
  );
  add(
    COMMANDS.restart,
    "Restart the Agent",
    (link) => link.send("RestartClicked", {}),
    (link) => link.status?.agent,
  );
  add(COMMANDS.share, "Share the Kernel", share, (link) => editable(link) && !isShared(link));
  add(COMMANDS.stopSharing, "Stop Sharing the Kernel", (link) => link.send("StopSharingClicked", {}), isShared);
  const showBoard = () => features()?.boards.reopen();
  add(COMMANDS.board, "Show What Outside Agents Did", showBoard, (link) => link.status?.sharing?.entry);

  app.commands.addCommand(SET_OPTION, {
    label: ({ label }) => String(label),
    describedBy: { args: { type: "object", required: ["key", "value"] } },
    isToggled: ({ chosen }) => Boolean(chosen),
    execute: ({ key, value }) => current()?.send("OptionChosen", { key, value } as OptionChosen),
  });
}
