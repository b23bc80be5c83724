import {
  Activity,
  Archive,
  BellRing,
  ChartColumn,
  ClipboardCheck,
  Inbox,
  type LucideIcon,
  Plug,
  Settings,
  Table2,
  Workflow,
} from "lucide-react";
import type { ComponentType } from "react";
import { AlertCount } from "../alerts/AlertCount";
import { PendingCount } from "../approvals/PendingCount";
import { ReconnectCount } from "../connections/ToReconnect";
import type { useMessages } from "./messages";

type Section = {
  name: keyof ReturnType<typeof useMessages>;
  icon: LucideIcon;
  Count?: ComponentType;
};

/**
 * The sections of the menu. Each is also a first part of a path, which `sabar_api/webapp.py` must
 * serve.
 */
export const SECTIONS: Section[] = [
  { name: "workflows", icon: Workflow },
  { name: "runs", icon: Activity },
  { name: "approvals", icon: Inbox, Count: PendingCount },
  { name: "alerts", icon: BellRing, Count: AlertCount },
  { name: "tables", icon: Table2 },
  { name: "store", icon: Archive },
  { name: "evaluations", icon: ClipboardCheck },
  { name: "overview", icon: ChartColumn },
  { name: "connections", icon: Plug, Count: ReconnectCount },
  { name: "settings", icon: Settings },
];
