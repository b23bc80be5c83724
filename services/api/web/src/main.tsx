import { createBrowserRouter, Navigate, RouterProvider } from "react-router";
import { LinkPage } from "./auth/LinkPage";
import { ErrorPage, NotFound, Shell } from "./shell/Shell";
import { mount } from "./ui/mount";
import { Loading } from "./ui/states";

const pages = [
  { index: true, element: <Navigate to="/workflows" replace /> },
  {
    path: "workflows",
    lazy: async () => ({ Component: (await import("./workflows/WorkflowsPage")).WorkflowsPage }),
  },
  {
    path: "workflows/:name",
    handle: "wide",
    lazy: async () => ({ Component: (await import("./editor/EditorPage")).EditorPage }),
  },
  { path: "runs", lazy: () => import("./runs/RunsPage") },
  { path: "runs/bulk", lazy: () => import("./runs/bulk/JobsPage") },
  { path: "runs/bulk/:id", lazy: () => import("./runs/bulk/JobPage") },
  { path: "runs/:id", lazy: () => import("./runs/RunPage") },
  { path: "runs/:id/compare/:other", lazy: () => import("./forks/ComparePage") },
  { path: "approvals", lazy: () => import("./approvals/InboxPage") },
  { path: "alerts", lazy: () => import("./alerts/AlertsPage") },
  { path: "tables", lazy: () => import("./tables/TablesPage") },
  { path: "tables/:name", lazy: () => import("./tables/TablePage") },
  { path: "store", lazy: () => import("./store/StorePage") },
  { path: "evaluations", lazy: () => import("./evaluations/EvaluationsPage") },
  { path: "evaluations/:id", lazy: () => import("./evaluations/EvaluationPage") },
  { path: "evaluations/:id/compare/:baseline", lazy: () => import("./evaluations/ComparisonPage") },
  { path: "overview", lazy: () => import("./overview/OverviewPage") },
  { path: "connections", lazy: () => import("./connections/ConnectionsPage") },
  { path: "settings/:tab?", lazy: () => import("./settings/SettingsPage") },
  { path: "*", Component: NotFound },
];

const router = createBrowserRouter([
  ...["setup", "join", "reset"].map((path) => ({ path, Component: LinkPage })),
  {
    Component: Shell,
    HydrateFallback: Loading,
    children: [{ ErrorBoundary: ErrorPage, children: pages }],
  },
]);

mount(<RouterProvider router={router} />);
