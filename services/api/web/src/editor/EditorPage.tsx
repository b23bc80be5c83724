import "./editor.css";
import { useQuery } from "@tanstack/react-query";
import { ReactFlowProvider } from "@xyflow/react";
import { SearchX } from "lucide-react";
import { lazy, Suspense, useEffect, useEffectEvent, useState } from "react";
import { Link, useParams } from "react-router";
import { Problem } from "../api/client";
import { useSession } from "../auth/session";
import { EmptyState, Loading, QueryResult } from "../ui/states";
import { fetchDraft, type StoredDraft, startAutosave } from "./autosave";
import { Canvas } from "./canvas/Canvas";
import { type Catalog, useCatalog } from "./catalog";
import { useDraft } from "./draft";
import { useMessages } from "./messages";
import { PauseBanner } from "./PauseBanner";
import { SaveError } from "./SaveError";
import { SidePanel } from "./SidePanel";
import { TopBar } from "./TopBar";
import { useView } from "./viewState";

const YamlView = lazy(() => import("./YamlView"));

export function EditorPage() {
  const messages = useMessages();
  const name = useParams().name as string;
  const { org } = useSession();
  const catalog = useCatalog();
  // Read once for each visit. From then on, `saving` keeps up with the server.
  const draft = useQuery({
    queryKey: ["draft", org, name],
    queryFn: () => fetchDraft(name, true),
    staleTime: "static",
    gcTime: 0,
  });
  if (draft.error instanceof Problem && draft.error.status === 404) {
    return (
      <EmptyState icon={SearchX} title={messages.missing}>
        <Link to="/workflows">{messages.workflows}</Link>
      </EmptyState>
    );
  }
  return (
    <QueryResult query={catalog}>
      {(blocks) => (
        <QueryResult query={draft}>
          {(stored) => <Editor key={`${org}/${name}`} stored={stored} catalog={blocks} />}
        </QueryResult>
      )}
    </QueryResult>
  );
}

function Editor({ stored, catalog }: { stored: StoredDraft; catalog: Catalog }) {
  const { org, may } = useSession();
  const readOnly = !may("editor");
  const [isOpen, setOpen] = useState(false);
  const { yaml, yamlUsed } = useView();
  const start = useEffectEvent(() => startAutosave(org, stored, readOnly));
  useEffect(() => {
    const end = start();
    useView.setState(useView.getInitialState());
    // A lone agent is what its author came for.
    const agents = Object.entries(useDraft.getState().nodes).filter(([, n]) => n.type === "agent");
    if (agents.length === 1) useDraft.setState({ selected: agents.map(([id]) => id) });
    setOpen(true);
    return end;
  }, []);
  // A change of role leaves the draft as it is, with any change that is not saved yet.
  useEffect(() => useDraft.setState({ readOnly }), [readOnly]);
  if (!isOpen) return null;
  return (
    <div className="editor">
      <title>{`${stored.name} · Sabar`}</title>
      <TopBar />
      <SaveError />
      <PauseBanner />
      <div className="editor-body">
        <div className="editor-stage">
          <div inert={yaml}>
            <ReactFlowProvider>
              <Canvas catalog={catalog} />
            </ReactFlowProvider>
          </div>
          {yamlUsed && (
            <div className="editor-yaml" hidden={!yaml}>
              <Suspense fallback={<Loading />}>
                <YamlView />
              </Suspense>
            </div>
          )}
        </div>
        <SidePanel />
      </div>
    </div>
  );
}
