import { ReactFlowProvider } from "@xyflow/react";
import { useMemo } from "react";
import { QueryResult } from "../../ui/states";
import { type Catalog, useCatalog } from "../catalog";
import type { Progress } from "../draft";
import { nodesIn, parse } from "../yamlDocument";
import { useElements } from "./elements";
import { FlowView } from "./FlowView";

const FIT = { padding: "20px", maxZoom: 1 } as const;

type GraphProps = {
  /** A workflow file, YAML or JSON. */
  source: string;
  progress: Progress;
  selected?: string | null;
  onSelect?: (id: string) => void;
};

/** Draws a workflow, read-only. It fills its parent, which needs a height. */
export function WorkflowGraph(props: GraphProps) {
  return (
    <QueryResult query={useCatalog()}>
      {(catalog) => (
        <ReactFlowProvider>
          <Graph {...props} catalog={catalog} />
        </ReactFlowProvider>
      )}
    </QueryResult>
  );
}

function Graph(props: GraphProps & { catalog: Catalog }) {
  const { source, catalog, progress, selected, onSelect } = props;
  const nodes = useMemo(() => nodesIn(parse(source)), [source]);
  const drawing = { nodes, catalog, progress, selected: selected ? [selected] : [] };
  const { cards, wires } = useElements(drawing);
  return (
    <FlowView
      nodes={cards}
      edges={wires}
      fitViewOptions={FIT}
      nodesDraggable={false}
      nodesConnectable={false}
      edgesFocusable={false}
      multiSelectionKeyCode={null}
      selectionKeyCode={null}
      onNodesChange={(changes) => {
        const chosen = changes.getByType("select").find((change) => change.selected);
        if (chosen) onSelect?.(chosen.id);
      }}
    />
  );
}
