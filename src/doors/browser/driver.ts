// What Playwright and Puppeteer have in common. No public type names either package, since a user may have only one.
import type { Guard } from "../../guard.js";

export interface Launcher {
  launch(options?: never): Promise<unknown>;
}

export type BrowserOf<Driver extends Launcher> = Awaited<ReturnType<Driver["launch"]>>;

/** A driver's own options without its proxy, and with the guard. */
export type Guarded<Options> = Omit<NonNullable<Options>, "proxy"> & { guard?: Guard };

export type LaunchOptionsOf<Driver> = Driver extends { launch(options?: infer Own): unknown } ? Guarded<Own> : never;

export type Options = Record<string, unknown>;

export interface DriverResponse {
  url(): string;
  headers(): Record<string, string>;
}

export interface DriverRequest {
  url(): string;
  isNavigationRequest(): boolean;
  frame(): DriverFrame | null;
}

export type Goto = (url: string, options?: unknown) => Promise<DriverResponse | null>;

export interface DriverFrame {
  url(): string;
  goto: Goto;
}

interface PageEvents {
  request: DriverRequest;
  framenavigated: DriverFrame;
  popup: DriverPage | null;
  close: unknown;
}

export interface DriverPage {
  /** Only in Playwright. Its `get`, `post` and the rest call `fetch`, and `route.fetch` calls `_innerFetch`. */
  readonly request?: object;
  goto: Goto;
  frames(): DriverFrame[];
  close(): Promise<void>;
  on<Event extends keyof PageEvents>(event: Event, listener: (value: PageEvents[Event]) => void): unknown;
  off<Event extends keyof PageEvents>(event: Event, listener: (value: PageEvents[Event]) => void): unknown;
}

/** Sees an event before any listener does. Unlike a listener, it outlasts the caller's `removeAllListeners()`. */
export function observe<Value>(emitter: object, event: string, observer: (value: Value) => void): void {
  const source = emitter as { emit(name: unknown, ...values: unknown[]): boolean };
  const emit = source.emit.bind(source);
  source.emit = (name, ...values) => {
    if (name === event) observer(values[0] as Value);
    return emit(name, ...values);
  };
}

/** Replaces `goto` in the frames that a page has and will have. In both drivers a page's `goto` is its main frame's. */
export function replaceGoto(page: DriverPage, replace: (frame: DriverFrame, goto: Goto) => Goto): void {
  const done = new WeakSet<DriverFrame>();
  const replaceIn = (frame: DriverFrame): void => {
    if (done.has(frame)) return;
    done.add(frame);
    frame.goto = replace(frame, frame.goto.bind(frame));
  };
  page.frames().forEach(replaceIn);
  observe(page, "frameattached", replaceIn);
}
