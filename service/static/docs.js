// The bundled Swagger UI knows OpenAPI up to 3.0, which is what the description is written in.
SwaggerUIBundle({ url: "openapi.yaml", dom_id: "#docs", validatorUrl: null });
