// What the commands' declarations share.

/** Takes the exit status of the command that ran. */
export type Finish = (status: number) => void;

export const FLOOR_HELP = "refuse only what is always blocked, and allow other private hosts";

export const examples = (...lines: string[]): string => `\nExamples:\n${lines.map((line) => `  ${line}`).join("\n")}`;
