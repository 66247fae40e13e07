openapi: 3.0.3
info:
  title: diskann-serve
  version: "1"
  description: >-
    A subset of Qdrant's REST API. A member that is null is the same as none. One that is not listed here is
    refused by name, unless it is false or empty. The URL parameters wait, ordering and consistency are
    accepted and change nothing. docs/server.md has the limits, and docs/filters.md the filters.
  license: {name: Apache-2.0}
security: [{key: []}, {bearer: []}, {}]
paths:
  /:
    get:
      operationId: version
      summary: The release of Qdrant whose API this follows
      security: []
      responses: {"200": {$ref: "#/components/responses/Version"}, default: {$ref: "#/components/responses/Error"}}
  /healthz:
    get:
      operationId: healthz
      summary: Whether the process answers
      security: []
      responses: {"200": {$ref: "#/components/responses/Text"}, default: {$ref: "#/components/responses/Error"}}
  /livez:
    get:
      operationId: livez
      summary: The same as /healthz
      security: []
      responses: {"200": {$ref: "#/components/responses/Text"}, default: {$ref: "#/components/responses/Error"}}
  /readyz:
    get:
      operationId: readyz
      summary: Whether the collections have been opened, and the server is not shutting down
      security: []
      responses: {"200": {$ref: "#/components/responses/Text"}, default: {$ref: "#/components/responses/Error"}}
  /openapi.yaml:
    get:
      operationId: openapi
      summary: This document
      security: []
      responses: {"200": {$ref: "#/components/responses/Document"}, default: {$ref: "#/components/responses/Error"}}
  /metrics:
    get:
      operationId: metrics
      summary: Metrics in Prometheus's text format
      responses: {"200": {$ref: "#/components/responses/Text"}, default: {$ref: "#/components/responses/Error"}}
  /aliases:
    get:
      operationId: listAliases
      summary: List all aliases
      responses: {"200": {$ref: "#/components/responses/Aliases"}, default: {$ref: "#/components/responses/Error"}}
  /collections:
    get:
      operationId: listCollections
      summary: List the collections
      responses: {"200": {$ref: "#/components/responses/Collections"}, default: {$ref: "#/components/responses/Error"}}
  /collections/aliases:
    post:
      operationId: changeAliases
      summary: Change aliases, all at once or not at all
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/AliasActions"}}}}
      responses: {"200": {$ref: "#/components/responses/Boolean"}, default: {$ref: "#/components/responses/Error"}}
  /collections/{name}:
    parameters: [{$ref: "#/components/parameters/name"}]
    get:
      operationId: getCollection
      summary: Describe a collection
      responses: {"200": {$ref: "#/components/responses/Collection"}, default: {$ref: "#/components/responses/Error"}}
    put:
      operationId: createCollection
      summary: Create a collection
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/CreateCollection"}}}}
      responses: {"200": {$ref: "#/components/responses/Boolean"}, default: {$ref: "#/components/responses/Error"}}
    delete:
      operationId: deleteCollection
      summary: Delete a collection and its aliases, if it exists
      responses: {"200": {$ref: "#/components/responses/Boolean"}, default: {$ref: "#/components/responses/Error"}}
  /collections/{name}/exists:
    parameters: [{$ref: "#/components/parameters/name"}]
    get:
      operationId: collectionExists
      summary: Whether a collection or alias exists
      responses: {"200": {$ref: "#/components/responses/Exists"}, default: {$ref: "#/components/responses/Error"}}
  /collections/{name}/attach:
    parameters: [{$ref: "#/components/parameters/name"}]
    post:
      operationId: attachCollection
      summary: Serve the index in the data folder under this name (not in Qdrant)
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Attach"}}}}
      responses: {"200": {$ref: "#/components/responses/Boolean"}, default: {$ref: "#/components/responses/Error"}}
  /collections/{name}/calibrate:
    parameters: [{$ref: "#/components/parameters/name"}]
    post:
      operationId: calibrateCollection
      summary: Fit the collection to a sample of real queries, while it goes on serving (not in Qdrant)
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [queries]
              properties: {queries: {type: array, minItems: 100, maxItems: 2000, items: {type: array, items: {type: number}}}}
          application/octet-stream:
            schema: {type: string, format: binary, description: "uint32 count, uint32 dimension, then float32s, all little-endian"}
      responses: {"200": {$ref: "#/components/responses/Boolean"}, default: {$ref: "#/components/responses/Error"}}
  /collections/{name}/aliases:
    parameters: [{$ref: "#/components/parameters/name"}]
    get:
      operationId: listCollectionAliases
      summary: List a collection's aliases
      responses: {"200": {$ref: "#/components/responses/Aliases"}, default: {$ref: "#/components/responses/Error"}}
  /collections/{name}/index:
    parameters: [{$ref: "#/components/parameters/name"}]
    put:
      operationId: indexField
      summary: Index a payload field
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/IndexField"}}}}
      responses: {"200": {$ref: "#/components/responses/Completed"}, default: {$ref: "#/components/responses/Error"}}
  /collections/{name}/index/{item}:
    parameters: [{$ref: "#/components/parameters/name"}, {$ref: "#/components/parameters/item"}]
    delete:
      operationId: dropField
      summary: Drop a payload field's index
      responses: {"200": {$ref: "#/components/responses/Completed"}, default: {$ref: "#/components/responses/Error"}}
  /collections/{name}/snapshots:
    parameters: [{$ref: "#/components/parameters/name"}]
    get:
      operationId: listSnapshots
      summary: List snapshots
      responses: {"200": {$ref: "#/components/responses/Snapshots"}, default: {$ref: "#/components/responses/Error"}}
    post:
      operationId: createSnapshot
      summary: Make a snapshot
      responses: {"200": {$ref: "#/components/responses/Snapshot"}, default: {$ref: "#/components/responses/Error"}}
  /collections/{name}/snapshots/{item}:
    parameters: [{$ref: "#/components/parameters/name"}, {$ref: "#/components/parameters/item"}]
    get:
      operationId: downloadSnapshot
      summary: Download a snapshot
      responses: {"200": {$ref: "#/components/responses/Archive"}, default: {$ref: "#/components/responses/Error"}}
    delete:
      operationId: deleteSnapshot
      summary: Delete a snapshot
      responses: {"200": {$ref: "#/components/responses/Boolean"}, default: {$ref: "#/components/responses/Error"}}
  /collections/{name}/points:
    parameters: [{$ref: "#/components/parameters/name"}, {$ref: "#/components/parameters/timeout"}]
    put:
      operationId: upsert
      summary: Add or replace points
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Upsert"}}}}
      responses: {"200": {$ref: "#/components/responses/Completed"}, default: {$ref: "#/components/responses/Error"}}
    post:
      operationId: retrieve
      summary: Get points by id
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Retrieve"}}}}
      responses: {"200": {$ref: "#/components/responses/Records"}, default: {$ref: "#/components/responses/Error"}}
  /collections/{name}/points/{item}:
    parameters: [{$ref: "#/components/parameters/name"}, {$ref: "#/components/parameters/item"}, {$ref: "#/components/parameters/timeout"}]
    get:
      operationId: getPoint
      summary: Get one point, whole
      responses: {"200": {$ref: "#/components/responses/Record"}, default: {$ref: "#/components/responses/Error"}}
  /collections/{name}/points/scroll:
    parameters: [{$ref: "#/components/parameters/name"}, {$ref: "#/components/parameters/timeout"}]
    post:
      operationId: scroll
      summary: Page through points in the order of their ids
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Scroll"}}}}
      responses: {"200": {$ref: "#/components/responses/Page"}, default: {$ref: "#/components/responses/Error"}}
  /collections/{name}/points/count:
    parameters: [{$ref: "#/components/parameters/name"}, {$ref: "#/components/parameters/timeout"}]
    post:
      operationId: count
      summary: Count points
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Count"}}}}
      responses: {"200": {$ref: "#/components/responses/Count"}, default: {$ref: "#/components/responses/Error"}}
  /collections/{name}/points/delete:
    parameters: [{$ref: "#/components/parameters/name"}, {$ref: "#/components/parameters/timeout"}]
    post:
      operationId: deletePoints
      summary: Delete points
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Selection"}}}}
      responses: {"200": {$ref: "#/components/responses/Completed"}, default: {$ref: "#/components/responses/Error"}}
  /collections/{name}/points/payload:
    parameters: [{$ref: "#/components/parameters/name"}, {$ref: "#/components/parameters/timeout"}]
    post:
      operationId: setPayload
      summary: Merge members into payloads
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/SetPayload"}}}}
      responses: {"200": {$ref: "#/components/responses/Completed"}, default: {$ref: "#/components/responses/Error"}}
    put:
      operationId: overwritePayload
      summary: Replace payloads (without key)
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/SetPayload"}}}}
      responses: {"200": {$ref: "#/components/responses/Completed"}, default: {$ref: "#/components/responses/Error"}}
  /collections/{name}/points/payload/delete:
    parameters: [{$ref: "#/components/parameters/name"}, {$ref: "#/components/parameters/timeout"}]
    post:
      operationId: deletePayload
      summary: Delete keys from payloads
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/DeletePayload"}}}}
      responses: {"200": {$ref: "#/components/responses/Completed"}, default: {$ref: "#/components/responses/Error"}}
  /collections/{name}/points/payload/clear:
    parameters: [{$ref: "#/components/parameters/name"}, {$ref: "#/components/parameters/timeout"}]
    post:
      operationId: clearPayload
      summary: Empty payloads
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Selection"}}}}
      responses: {"200": {$ref: "#/components/responses/Completed"}, default: {$ref: "#/components/responses/Error"}}
  /collections/{name}/points/query:
    parameters: [{$ref: "#/components/parameters/name"}, {$ref: "#/components/parameters/timeout"}]
    post:
      operationId: query
      summary: Search
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Query"}}}}
      responses: {"200": {$ref: "#/components/responses/Answer"}, default: {$ref: "#/components/responses/Error"}}
  /collections/{name}/points/query/batch:
    parameters: [{$ref: "#/components/parameters/name"}, {$ref: "#/components/parameters/timeout"}]
    post:
      operationId: queryBatch
      summary: Search many times
      parameters:
        - {name: limit, in: query, description: For a binary body, schema: {$ref: "#/components/schemas/Limit"}}
        - {name: recall, in: query, description: For a binary body, schema: {$ref: "#/components/schemas/Recall"}}
        - {name: with_payload, in: query, description: For a binary body, schema: {type: boolean}}
        - {name: with_work, in: query, description: For a binary body, schema: {type: boolean}}
      requestBody:
        content:
          application/json: {schema: {$ref: "#/components/schemas/QueryBatch"}}
          application/octet-stream:
            schema: {type: string, format: binary, description: "Not in Qdrant: uint32 count, uint32 dimension, then float32s, all little-endian"}
      responses: {"200": {$ref: "#/components/responses/Answers"}, default: {$ref: "#/components/responses/Error"}}
components:
  securitySchemes:
    key: {type: apiKey, in: header, name: api-key}
    bearer: {type: http, scheme: bearer}
  parameters:
    name: {name: name, in: path, required: true, description: "A collection, or an alias where that makes sense", schema: {type: string}}
    item: {name: item, in: path, required: true, description: "A point's id, a payload field or a snapshot's name", schema: {type: string}}
    timeout: {name: timeout, in: query, description: Seconds, schema: {type: integer, minimum: 1}}
  responses:
    Error:
      description: A refusal or a failure. A 429 has a Retry-After header.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    Version:
      description: The title and version
      content: {application/json: {schema: {type: object, required: [title, version], properties: {title: {type: string}, version: {type: string}}}}}
    Text: {description: Text, content: {text/plain: {schema: {type: string}}}}
    Document: {description: An OpenAPI document, content: {application/yaml: {}}}
    Archive: {description: The files of an index folder, content: {application/x-tar: {}}}
    Boolean:
      description: Whether it was done
      content:
        application/json:
          schema:
            allOf: [{$ref: "#/components/schemas/Envelope"}]
            properties: {result: {type: boolean}}
    Completed:
      description: The write is durable and visible
      content:
        application/json:
          schema:
            allOf: [{$ref: "#/components/schemas/Envelope"}]
            properties: {result: {$ref: "#/components/schemas/Completed"}}
    Exists:
      description: Whether it exists
      content:
        application/json:
          schema:
            allOf: [{$ref: "#/components/schemas/Envelope"}]
            properties: {result: {type: object, required: [exists], properties: {exists: {type: boolean}}}}
    Collections:
      description: The names
      content:
        application/json:
          schema:
            allOf: [{$ref: "#/components/schemas/Envelope"}]
            properties: {result: {type: object, required: [collections], properties: {collections: {type: array, items: {type: object, required: [name], properties: {name: {type: string}}}}}}}
    Collection:
      description: The description
      content:
        application/json:
          schema:
            allOf: [{$ref: "#/components/schemas/Envelope"}]
            properties: {result: {$ref: "#/components/schemas/Collection"}}
    Aliases:
      description: The aliases
      content:
        application/json:
          schema:
            allOf: [{$ref: "#/components/schemas/Envelope"}]
            properties: {result: {type: object, required: [aliases], properties: {aliases: {type: array, items: {$ref: "#/components/schemas/Alias"}}}}}
    Snapshot:
      description: The snapshot
      content:
        application/json:
          schema:
            allOf: [{$ref: "#/components/schemas/Envelope"}]
            properties: {result: {$ref: "#/components/schemas/Snapshot"}}
    Snapshots:
      description: The snapshots, oldest first
      content:
        application/json:
          schema:
            allOf: [{$ref: "#/components/schemas/Envelope"}]
            properties: {result: {type: array, items: {$ref: "#/components/schemas/Snapshot"}}}
    Record:
      description: The point
      content:
        application/json:
          schema:
            allOf: [{$ref: "#/components/schemas/Envelope"}]
            properties: {result: {$ref: "#/components/schemas/Point"}}
    Records:
      description: The points that exist
      content:
        application/json:
          schema:
            allOf: [{$ref: "#/components/schemas/Envelope"}]
            properties: {result: {type: array, items: {$ref: "#/components/schemas/Point"}}}
    Page:
      description: The points, and where the next page starts
      content:
        application/json:
          schema:
            allOf: [{$ref: "#/components/schemas/Envelope"}]
            properties: {result: {$ref: "#/components/schemas/Page"}}
    Count:
      description: The exact count
      content:
        application/json:
          schema:
            allOf: [{$ref: "#/components/schemas/Envelope"}]
            properties: {result: {type: object, required: [count], properties: {count: {type: integer}}}}
    Answer:
      description: The points, best first
      content:
        application/json:
          schema:
            allOf: [{$ref: "#/components/schemas/Envelope"}]
            properties: {result: {$ref: "#/components/schemas/Answer"}}
    Answers:
      description: An answer for each search
      content:
        application/json:
          schema:
            allOf: [{$ref: "#/components/schemas/Envelope"}]
            properties: {result: {type: array, items: {$ref: "#/components/schemas/Answer"}}}
  schemas:
    Envelope: {type: object, required: [result, status, time], properties: {status: {type: string, enum: [ok]}, time: {type: number}}}
    Error:
      type: object
      required: [status, time]
      properties: {status: {type: object, required: [error], properties: {error: {type: string}}}, time: {type: number}}
    Completed: {type: object, required: [status], properties: {operation_id: {type: integer}, status: {type: string, enum: [completed]}}}
    ID: {oneOf: [{type: integer, minimum: 0}, {type: string, description: "A UUID, with or without hyphens"}]}
    IDs: {type: array, maxItems: 100000, items: {$ref: "#/components/schemas/ID"}}
    Floats: {type: array, items: {type: number}}
    Vector: {oneOf: [{$ref: "#/components/schemas/Floats"}, {type: object, maxProperties: 1, additionalProperties: {$ref: "#/components/schemas/Floats"}}]}
    Payload: {type: object, nullable: true, additionalProperties: true}
    Filter: {type: object, nullable: true, additionalProperties: true, description: "must, should, must_not and min_should"}
    Keys: {type: array, maxItems: 1024, items: {type: string}}
    Limit: {type: integer, minimum: 1, maximum: 10000, default: 10}
    Recall: {type: number, minimum: 0, exclusiveMinimum: true, maximum: 1, description: "Not in Qdrant: the part of the true neighbours to find"}
    WithPayload:
      oneOf:
        - {type: boolean}
        - {$ref: "#/components/schemas/Keys"}
        - {type: object, maxProperties: 1, additionalProperties: false, properties: {include: {$ref: "#/components/schemas/Keys"}, exclude: {$ref: "#/components/schemas/Keys"}}}
    WithVector: {oneOf: [{type: boolean}, {type: array, items: {type: string}}]}
    VectorParams:
      type: object
      additionalProperties: false
      required: [size, distance]
      properties:
        size: {type: integer, minimum: 1, maximum: 16384}
        distance: {type: string, enum: [Cosine, Dot, Euclid]}
        datatype: {type: string, enum: [float32, float16, uint8]}
        on_disk: {type: boolean}
    Vectors: {oneOf: [{$ref: "#/components/schemas/VectorParams"}, {type: object, minProperties: 1, maxProperties: 1, additionalProperties: {$ref: "#/components/schemas/VectorParams"}}]}
    CreateCollection:
      type: object
      additionalProperties: false
      required: [vectors]
      properties:
        vectors: {$ref: "#/components/schemas/Vectors"}
        on_disk_payload: {type: boolean}
        shard_number: {type: integer, enum: [1]}
        replication_factor: {type: integer, enum: [1]}
        write_consistency_factor: {type: integer, enum: [1]}
    Attach: {type: object, additionalProperties: false, properties: {vector_name: {type: string}}}
    Collection:
      type: object
      additionalProperties: false
      required: [status, optimizer_status, segments_count, config, payload_schema]
      properties:
        status: {type: string, enum: [green, yellow, red], description: Yellow while merges are due}
        optimizer_status: {oneOf: [{type: string, enum: [ok]}, {type: object, required: [error], properties: {error: {type: string}}}]}
        points_count: {type: integer}
        indexed_vectors_count: {type: integer}
        segments_count: {type: integer}
        config: {type: object, required: [params], properties: {params: {type: object, properties: {vectors: {$ref: "#/components/schemas/Vectors"}}}}}
        payload_schema:
          type: object
          additionalProperties: {type: object, properties: {data_type: {$ref: "#/components/schemas/FieldType"}, points: {type: integer}}}
        diskann: {type: object, description: "Not in Qdrant: what diskann info --json prints"}
    FieldType: {type: string, enum: [bool, datetime, float, integer, keyword, uuid]}
    IndexField:
      type: object
      additionalProperties: false
      required: [field_name, field_schema]
      properties:
        field_name: {type: string}
        field_schema: {oneOf: [{$ref: "#/components/schemas/FieldType"}, {type: object, required: [type], properties: {type: {$ref: "#/components/schemas/FieldType"}}}]}
    Alias: {type: object, required: [alias_name, collection_name], properties: {alias_name: {type: string}, collection_name: {type: string}}}
    AliasActions:
      type: object
      additionalProperties: false
      required: [actions]
      properties:
        actions:
          type: array
          maxItems: 1024
          items:
            type: object
            additionalProperties: false
            minProperties: 1
            maxProperties: 1
            properties:
              create_alias: {$ref: "#/components/schemas/Alias"}
              delete_alias: {type: object, required: [alias_name], properties: {alias_name: {type: string}}}
              rename_alias:
                type: object
                required: [old_alias_name, new_alias_name]
                properties: {old_alias_name: {type: string}, new_alias_name: {type: string}}
    Snapshot:
      type: object
      additionalProperties: false
      required: [name, creation_time, size]
      properties: {name: {type: string}, creation_time: {type: string}, size: {type: integer}}
    Point:
      type: object
      additionalProperties: false
      required: [id]
      properties: {id: {$ref: "#/components/schemas/ID"}, vector: {$ref: "#/components/schemas/Vector"}, payload: {$ref: "#/components/schemas/Payload"}}
    Upsert:
      type: object
      additionalProperties: false
      description: Either points, each with a vector, or batch
      properties:
        points: {type: array, maxItems: 100000, items: {$ref: "#/components/schemas/Point"}}
        batch:
          type: object
          additionalProperties: false
          properties:
            ids: {$ref: "#/components/schemas/IDs"}
            vectors: {oneOf: [{type: array, items: {$ref: "#/components/schemas/Floats"}}, {type: object, maxProperties: 1}]}
            payloads: {type: array, items: {$ref: "#/components/schemas/Payload"}}
        update_mode: {type: string, enum: [upsert]}
    Retrieve:
      type: object
      additionalProperties: false
      required: [ids]
      properties: {ids: {$ref: "#/components/schemas/IDs"}, with_payload: {$ref: "#/components/schemas/WithPayload"}, with_vector: {$ref: "#/components/schemas/WithVector"}}
    Scroll:
      type: object
      additionalProperties: false
      properties:
        filter: {$ref: "#/components/schemas/Filter"}
        offset: {$ref: "#/components/schemas/ID"}
        limit: {type: integer, minimum: 1, maximum: 100000, default: 10}
        with_payload: {$ref: "#/components/schemas/WithPayload"}
        with_vector: {$ref: "#/components/schemas/WithVector"}
    Page:
      type: object
      additionalProperties: false
      required: [points, next_page_offset]
      properties:
        points: {type: array, items: {$ref: "#/components/schemas/Point"}}
        next_page_offset: {nullable: true, allOf: [{$ref: "#/components/schemas/ID"}]}
    Count: {type: object, additionalProperties: false, properties: {filter: {$ref: "#/components/schemas/Filter"}, exact: {type: boolean}}}
    Selection:
      type: object
      additionalProperties: false
      description: Either points or filter, here and in edits of payloads. An empty filter selects all.
      properties: {points: {$ref: "#/components/schemas/IDs"}, filter: {$ref: "#/components/schemas/Filter"}}
    SetPayload:
      type: object
      additionalProperties: false
      required: [payload]
      properties: {points: {$ref: "#/components/schemas/IDs"}, filter: {$ref: "#/components/schemas/Filter"}, payload: {$ref: "#/components/schemas/Payload"}, key: {type: string}}
    DeletePayload:
      type: object
      additionalProperties: false
      required: [keys]
      properties: {points: {$ref: "#/components/schemas/IDs"}, filter: {$ref: "#/components/schemas/Filter"}, keys: {$ref: "#/components/schemas/Keys"}}
    Query:
      type: object
      additionalProperties: false
      properties:
        query:
          oneOf:
            - {$ref: "#/components/schemas/Floats"}
            - {$ref: "#/components/schemas/ID"}
            - type: object
              additionalProperties: false
              required: [nearest]
              properties:
                nearest: {oneOf: [{$ref: "#/components/schemas/Floats"}, {$ref: "#/components/schemas/ID"}]}
                mmr:
                  type: object
                  additionalProperties: false
                  properties: {diversity: {type: number, minimum: 0, maximum: 1}, candidates_limit: {type: integer, minimum: 1, maximum: 10000}}
        using: {type: string}
        filter: {$ref: "#/components/schemas/Filter"}
        limit: {$ref: "#/components/schemas/Limit"}
        offset: {type: integer, minimum: 0, maximum: 10000}
        score_threshold: {type: number}
        params: {type: object, additionalProperties: false, properties: {exact: {type: boolean}, recall: {$ref: "#/components/schemas/Recall"}}}
        with_payload: {$ref: "#/components/schemas/WithPayload"}
        with_vector: {$ref: "#/components/schemas/WithVector"}
        with_work: {type: boolean, description: "Not in Qdrant: count what the search did"}
    QueryBatch:
      type: object
      additionalProperties: false
      required: [searches]
      properties: {searches: {type: array, maxItems: 1024, items: {$ref: "#/components/schemas/Query"}}}
    Answer:
      type: object
      additionalProperties: false
      required: [points]
      properties:
        points:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [id, version, score]
            properties: {id: {$ref: "#/components/schemas/ID"}, version: {type: integer}, score: {type: number}, vector: {$ref: "#/components/schemas/Vector"}, payload: {$ref: "#/components/schemas/Payload"}}
        work:
          type: object
          required: [lists, codes, edges, pages, requests, cache_hits, rounds]
          additionalProperties: {type: integer}
