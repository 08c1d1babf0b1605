import jakarta.servlet.ServletException;
import jakarta.servlet.annotation.WebServlet;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;

/** Serves what {@link Tenant} computes, or with a query the number of live tensors. */
@WebServlet("/")
public final class TenantServlet extends HttpServlet {
    private static final long serialVersionUID = 1;

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response)
            throws IOException, ServletException {
        try {
            boolean counting = request.getQueryString() != null;
            response.getWriter().print(counting ? Tenant.awaitNoTensors() : new Tenant().call());
        } catch (InterruptedException e) {
            throw new ServletException(e);
        }
    }
}
